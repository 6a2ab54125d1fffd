use stats
mean([])
