print 1e3, 2.5E-2, 1e+2
