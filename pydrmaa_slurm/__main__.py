"""Run the pydrmaa-slurm command as `python -m pydrmaa_slurm`."""

import sys

from .cli import main

sys.exit(main())
