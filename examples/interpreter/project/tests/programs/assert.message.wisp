assert nil, "need a value"
