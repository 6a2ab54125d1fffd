"""Counts each distinct line, the commonest first."""

import sys
from collections import Counter

for line, count in Counter(sorted(sys.stdin.read().splitlines())).most_common():
    print(count, line)
