use list
pop([])
