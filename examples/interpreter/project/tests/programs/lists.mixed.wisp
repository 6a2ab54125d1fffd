print [1, "two", nil, true]
