"""Real Slurm, through its commands. Nothing links to libslurm, so an upgrade needs no rebuild."""
