"""What slurmd and slurmstepd do for a job that has started, done on this machine.

`inherited` and `variables` make its environment, `launch` its command and files, and the `stepd` process runs it.
"""
