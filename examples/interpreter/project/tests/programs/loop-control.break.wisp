let n = 1
while true {
  n = n * 2
  if n > 100 { break }
}
print n
