"""Adds up the whole numbers on its input, one to a line. Exits with 2 at anything else."""

import re
import sys

total = 0
for number in map(str.strip, sys.stdin):
    if not re.fullmatch("-?[0-9]+", number):
        sys.exit(2)
    total += int(number)
print(total)
