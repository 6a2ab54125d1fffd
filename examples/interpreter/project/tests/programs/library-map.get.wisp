use map
print get({"a": 1}, "a", 0), get({}, "a", 0)
