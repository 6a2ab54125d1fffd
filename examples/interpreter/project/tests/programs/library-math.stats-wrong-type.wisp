use stats
sum([1, "2"])
