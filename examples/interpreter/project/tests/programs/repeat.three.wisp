repeat 3 { print "ho" }
