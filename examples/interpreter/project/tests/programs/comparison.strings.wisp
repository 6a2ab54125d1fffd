print "apple" < "banana", "Z" < "a", "a" == "a"
