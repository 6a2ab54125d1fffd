use format
print commas(1234567), commas(999)
