let p = {"x": 1}
p.x = 2; p.y = 3
print p
