try { print 1 / 0 } catch e { print "caught:", e }
