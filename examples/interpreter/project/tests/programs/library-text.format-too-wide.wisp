use format
print pad_left("interpreter", 3)
