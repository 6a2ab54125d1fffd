print "na" * 4 + "!"
