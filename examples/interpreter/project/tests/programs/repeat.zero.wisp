repeat 0 { print "never" }
print "done"
