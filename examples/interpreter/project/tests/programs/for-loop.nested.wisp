for n in [1, 2] {
  for c in "ab" { print n, c }
}
