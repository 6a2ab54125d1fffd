unpack [a] = 1
