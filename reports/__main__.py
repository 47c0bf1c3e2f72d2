"""What `jagbench report` and `jagbench export` run.

python reports [--out=FILE] [--baseline=NAME] [--figures=DIR] [--AXIS=LIST]... -- DIR...
python reports --export=FORMAT -- DIR
"""

import sys

from jagbench_reports.cli import main

sys.exit(main(sys.argv[1:]))
