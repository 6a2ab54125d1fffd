let n = 3
while n > 0 { print n; n = n - 1 }
