use format
print [pad_left(7, 3), pad_right("ab", 4)]
