print "\\\""
