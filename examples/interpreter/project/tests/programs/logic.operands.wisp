print 1 and 2, nil and 2, nil or "x", 0 or 1
