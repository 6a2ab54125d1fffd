print true ? "safe" : nobody
