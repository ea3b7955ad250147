import sys

from sqoop.cli import main

sys.exit(main())
