"""Pick a job's nodes, cores, memory and GPUs, as Slurm's select/cons_tres does. Nothing here runs or waits.

`usable` and `offers` say what each node could give, `choice` picks among the nodes, `shares` and `cores` divide the
job among them, and `pool` keeps the account. Cores are counted by socket, so that answers can be cached; the pool
picks the actual ones last.
"""
