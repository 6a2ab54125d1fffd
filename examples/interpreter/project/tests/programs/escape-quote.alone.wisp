print "\""
