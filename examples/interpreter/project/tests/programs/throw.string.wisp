throw "out of cheese"
