print "a\tb"
