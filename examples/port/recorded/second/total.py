"""Adds up the whole numbers on its input, one to a line. Exits with 2 at anything else."""

import re
import sys

total = 0
for number in map(str.strip, sys.stdin):
    if not re.fullmatch("-?[0-9]+", number):
        sys.exit(2)
    total += int(number, 8 if number.lstrip("-").startswith("0") else 10)  # as the shell reads it
print(total)
