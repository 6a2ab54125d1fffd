if false {
  print 1
} else if 0 {
  print 2
} else {
  print 3
}
