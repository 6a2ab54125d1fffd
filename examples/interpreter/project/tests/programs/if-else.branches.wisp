if true { print "yes" } else { print "no" }
if nil { print "never" }
