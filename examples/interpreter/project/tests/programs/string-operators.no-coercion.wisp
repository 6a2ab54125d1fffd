print "a" + 1
