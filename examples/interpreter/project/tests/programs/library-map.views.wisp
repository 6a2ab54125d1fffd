use map
let m = {"b": 1, "a": 2}
print keys(m), values(m)
