import sys

from dctppdc.cli import main

sys.exit(main())
