"""A simulator: a queue in this process that runs the real commands on this machine."""
