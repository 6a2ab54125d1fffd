print "wisp" |>
  len |>
  type
