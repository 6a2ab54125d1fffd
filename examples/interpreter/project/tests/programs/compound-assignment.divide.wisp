let x = 47
print x //= 2, x %= 6, x /= 2
