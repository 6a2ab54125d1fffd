print 1
print "oops
