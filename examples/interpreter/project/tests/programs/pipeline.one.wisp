print "wisp" |> len
