let x = 2
x *= 3 + 4
print x
