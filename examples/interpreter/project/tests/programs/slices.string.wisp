print "interpreter"[0..5], "wisp"[1..-1]
