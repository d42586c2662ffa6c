"""What we know of Slurm, whichever way it is reached."""
