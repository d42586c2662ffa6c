"""A cluster as its slurm.conf describes it, and what its controller would decide. Nothing here runs or waits."""
