"""The same as `python3 -m wisp`, and quicker to start. The test suite uses it."""

import sys

from wisp.cli import main

sys.exit(main(sys.argv[1:]))
