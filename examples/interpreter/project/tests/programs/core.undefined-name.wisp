print 1
print nobody
