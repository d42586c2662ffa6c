"""Real Slurm, through slurmrestd: for hosts with neither Slurm's commands nor its munge key."""
