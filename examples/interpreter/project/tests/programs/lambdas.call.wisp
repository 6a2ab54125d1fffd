let area = \w, h -> w * h
print area(3, 4), area
