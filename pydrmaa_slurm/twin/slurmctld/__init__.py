"""A simulator: a controller in this process, whose jobs run on this machine or only on a virtual clock."""
