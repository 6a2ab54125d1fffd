use math
print floor(2.7), ceil(2.1), floor(-2.5), abs(-3)
