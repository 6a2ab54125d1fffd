print 2 in [1, 2], true in [1], [1] in [[1]]
