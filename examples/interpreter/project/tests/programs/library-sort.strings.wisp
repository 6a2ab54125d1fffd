use sort
print sort(["pear", "Fig", "apple"])
