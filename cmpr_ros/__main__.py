"""python -m cmpr_ros VERB"""

import sys

from cmpr_ros.cli.main import main

sys.exit(main())
