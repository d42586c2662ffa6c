"""The types of option values. Each module reads sbatch's own spelling and raises ValueError on any other."""
