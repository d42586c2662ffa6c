"""srun and scontrol inside a simulated job.

Both are the program `client`, which asks the simulator's `server` what to do. For srun, the server reads `options`,
places the step in `steps`, and works out each task in `srun` and `binding`.
"""
