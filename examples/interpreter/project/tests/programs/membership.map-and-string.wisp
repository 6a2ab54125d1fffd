print "a" in {"a": 1}, 1 in {"a": 1}, "is" in "wisp"
