use text
print join([1, "two", nil], "-")
