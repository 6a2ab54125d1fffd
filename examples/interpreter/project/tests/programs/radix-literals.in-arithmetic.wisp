print 0x10 + 0b11 * -0o10
