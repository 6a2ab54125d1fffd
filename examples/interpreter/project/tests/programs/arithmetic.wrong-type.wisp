print true + 1
