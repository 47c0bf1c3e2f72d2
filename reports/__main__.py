"""What `jagbench report` runs: `python reports [--out=FILE] [--baseline=NAME] -- DIR...`."""

import sys

from jagbench_reports.cli import main

sys.exit(main(sys.argv[1:]))
