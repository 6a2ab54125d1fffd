for i in 0..2 {
  repeat 5 { print i; break }
}
