print "before"
throw "stop"
print "after"
