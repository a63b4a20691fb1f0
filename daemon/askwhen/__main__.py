import sys

from askwhen.cli.main import main

sys.exit(main())
