use stats
print median([9, 1, 5]), median([4, 1, 3, 10])
