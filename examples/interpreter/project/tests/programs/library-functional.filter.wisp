use functional
print filter(0..10, \n -> n % 3 == 0)
