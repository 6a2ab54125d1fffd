use functional
print fold([1, 2, 3], 0, \total, digit -> total * 10 + digit)
