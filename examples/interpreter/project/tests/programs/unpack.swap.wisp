let a = 1; let b = 2
unpack [a, b] = [b, a]
print a, b
