print 1
#[ oops
