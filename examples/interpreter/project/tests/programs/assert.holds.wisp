assert 1 < 2
print "ok"
