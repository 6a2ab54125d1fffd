print "one\ntwo"
