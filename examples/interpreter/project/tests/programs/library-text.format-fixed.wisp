use format
print fixed(3.14159, 2), fixed(2, 3), fixed(9.99, 0)
