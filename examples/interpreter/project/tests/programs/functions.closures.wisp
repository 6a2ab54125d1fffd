fn counter() {
  let count = 0
  fn next() { return count = count + 1 }
  return next
}
let a = counter(); let b = counter()
print a(), a(), b()
