"""`python -m tickgate`."""

import sys

from tickgate._cli import main

sys.exit(main())
