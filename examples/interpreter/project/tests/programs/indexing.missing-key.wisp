print {}["k"]
