assert 0, nobody
print "ok"
