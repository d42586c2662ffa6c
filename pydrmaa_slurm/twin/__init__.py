"""The simulator: a Slurm cluster inside this process.

Each of these imports only from those above it:

    arithmetic, layout   bit sets, and spreading tasks over nodes
    cluster, demand      what a cluster is made of, and what a job asks of it
    site                 what a policy sees of a cluster
    conf                 reads a slurm.conf
    allocating           picks a job's nodes, cores, memory and GPUs
    slurmctld            accepts jobs, queues them, and follows them to their end
    simulator            runs slurmctld under one lock, on the wall clock or a virtual one
    slurmd               starts a job's processes on this machine
    commands             srun and scontrol inside a job
    *_runner             what a started job does: run its processes, or follow a test's script
    instances            the simulators that this process has
    sim_cluster          `SimCluster`, for tests

The Slurm functions that docstrings name are those of Slurm 22.05.
"""
