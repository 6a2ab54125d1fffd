use text
print split("a,,b", ","), split("hi", "")
