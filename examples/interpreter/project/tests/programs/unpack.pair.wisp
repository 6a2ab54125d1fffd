unpack [x, y] = [1, [2]]
print x, y
