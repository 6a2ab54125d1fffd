use list
let s = [1]
push(s, 2); push(s, 3)
print pop(s), s
