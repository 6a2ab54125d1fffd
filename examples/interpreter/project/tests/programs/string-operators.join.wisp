print "will" + "-o'-the-" + "wisp"
