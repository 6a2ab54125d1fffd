use ascii
print lowercase, uppercase
