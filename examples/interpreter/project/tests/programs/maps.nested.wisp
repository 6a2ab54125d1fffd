print {
  "inner": {"x": nil},
}
