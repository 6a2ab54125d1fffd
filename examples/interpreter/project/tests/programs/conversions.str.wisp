print type(str(1)), len(str(1234)), str(nil)
