use ascii
print digits
