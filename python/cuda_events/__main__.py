"""``python -m cuda_events`` is the ``cuda-events`` command."""

import sys

from ._cli import main

sys.exit(main())
