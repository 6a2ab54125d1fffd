let name = "wisp"
let copy_2 = name
name = "changed"
print name, copy_2
