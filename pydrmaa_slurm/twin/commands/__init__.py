"""srun and scontrol inside a simulated job."""
