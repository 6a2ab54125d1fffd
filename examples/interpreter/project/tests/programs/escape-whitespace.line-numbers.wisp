print "a\nb"
print nobody
