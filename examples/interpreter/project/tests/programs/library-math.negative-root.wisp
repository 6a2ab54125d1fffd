use math
sqrt(-1)
