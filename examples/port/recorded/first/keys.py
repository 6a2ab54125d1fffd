"""Lists the keys of a file of KEY=VALUE lines, without its comments."""

import sys

for line in sys.stdin:
    if "=" in line and not line.startswith("#"):
        print(line.partition("=")[0].rstrip(" "))
