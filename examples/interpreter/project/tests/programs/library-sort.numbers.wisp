use sort
print sort([10, 2, 33, 2]), sort([])
