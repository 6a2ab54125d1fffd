print 3.14, 0.5
