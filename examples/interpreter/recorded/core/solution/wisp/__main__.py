"""The entry point of `python3 -m wisp`."""

import sys

from wisp.cli import main

sys.exit(main(sys.argv[1:]))
