let a = [1, 2]
let b = a[0..2]
b[0] = 9
print a, b
a[0..1] = 3
