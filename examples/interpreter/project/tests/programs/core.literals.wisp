print 42, true, false, nil
print
print ("a\\b"); print 123456789012345678901234567890
