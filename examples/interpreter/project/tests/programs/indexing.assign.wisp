let m = {"xs": [1, 2]}
let alias = m["xs"]
alias[1] = 5
m["new"] = true
print m
