print int("42"), int(3.9), int("-7")
