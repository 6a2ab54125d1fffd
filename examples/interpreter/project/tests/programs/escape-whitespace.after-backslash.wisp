print "a\\n\nb"
