use json
print from_json("[1, 2.5, null, {}]")
