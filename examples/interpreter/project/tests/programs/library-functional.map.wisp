use functional
print map(1..5, \n -> n * n), map(["ab", ""], len)
