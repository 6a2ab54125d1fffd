use json
print to_json({"a": [1, nil, true], 2: "b"})
