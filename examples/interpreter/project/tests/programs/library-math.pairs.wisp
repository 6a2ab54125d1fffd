use math
print min(1, 2.5), max(1, 2.5), gcd(12, 18)
