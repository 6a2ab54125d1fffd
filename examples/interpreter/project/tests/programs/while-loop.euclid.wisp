let a = 1071; let b = 462
while b != 0 {
  let rest = a % b
  a = b; b = rest
}
print a
