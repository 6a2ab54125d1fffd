repeat 2 {
  print "a"
  repeat 2 { print "b" }
}
