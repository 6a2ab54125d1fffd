use sort
sort([1, "a"])
