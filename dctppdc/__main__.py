import sys

from dctppdc.cli.commands import main

sys.exit(main())
