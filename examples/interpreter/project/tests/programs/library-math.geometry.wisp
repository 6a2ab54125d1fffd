use math
print sqrt(3 * 3 + 4 * 4), sin(0), cos(pi)
