print 1 / 2 |> type
