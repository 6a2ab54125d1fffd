let print = 1
