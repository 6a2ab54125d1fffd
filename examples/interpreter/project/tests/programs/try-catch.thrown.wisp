try { throw 41; print "never" } catch e { print e + 1 }
