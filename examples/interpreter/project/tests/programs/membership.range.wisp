print 5 in 1..5, 5 in 1..=5
