use stats
print sum([1, 2, 3]), sum([]), mean([1, 2, 3, 4])
