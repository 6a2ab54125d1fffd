if true {
  if true {
    print nobody
  }
}
