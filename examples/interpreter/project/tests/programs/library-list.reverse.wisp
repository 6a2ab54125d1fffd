use list
let a = [1, 2, 3]
print reverse(a), a
