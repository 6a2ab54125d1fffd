use map
let m = {"a": 1, "b": 2}
print remove(m, "a"), remove(m, "z"), m
