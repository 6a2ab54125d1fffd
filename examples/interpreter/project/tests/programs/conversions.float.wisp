print float(2), float("0.25")
