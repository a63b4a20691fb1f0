import sys

from askwhen.cli.main import start

sys.exit(start())
