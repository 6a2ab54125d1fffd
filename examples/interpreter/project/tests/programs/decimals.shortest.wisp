print 2.50, 1.000
