use functional
map([1], 2)
