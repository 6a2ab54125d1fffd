print 1 < 2 ? "yes" : "no", nil ? "yes" : "no"
