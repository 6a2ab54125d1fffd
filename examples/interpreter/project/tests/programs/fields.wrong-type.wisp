print nil.x
