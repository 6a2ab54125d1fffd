print 0o755, 0b1010
