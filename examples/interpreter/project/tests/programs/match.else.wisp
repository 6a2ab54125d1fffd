print match true {
  1 => "one",
  else => "other",
}
