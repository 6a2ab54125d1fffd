len("a", "b")
