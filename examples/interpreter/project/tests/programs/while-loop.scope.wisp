let go = true; let x = "outer"
while go { let x = "inner"; go = false }
print x
