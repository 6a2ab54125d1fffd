print "\q"
