for i in 0..5 {
  if i % 2 == 0 { continue }
  print i
}
