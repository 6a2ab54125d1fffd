use list
print find(["a", "b", "b"], "b"), find([1], true)
