"""Turns each line into a name for a URL."""

import re
import sys

for line in sys.stdin.buffer:
    print(b"-".join(re.findall(b"[a-z0-9]+", line.lower())).decode())
