for key in {"z": 1, "a": 2} { print key }
