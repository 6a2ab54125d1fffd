let n = 1
let peek = \ -> n
n = 2
print peek()
