print 007, 0
