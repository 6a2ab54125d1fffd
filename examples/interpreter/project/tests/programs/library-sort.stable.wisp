use sort
print sort_by(["ccc", "b", "aaa", "a"], len)
