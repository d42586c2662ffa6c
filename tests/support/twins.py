"""Shorthand for driving a simulated cluster."""

import textwrap
from pathlib import Path

SITE = """
    ClusterName=lab
    SelectType=select/cons_tres
    SelectTypeParameters=CR_Core_Memory
    DefMemPerCPU=100
    GresTypes=gpu
    Licenses=solver:2
    NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=64000
    NodeName=n1 Gres=gpu:k80:4 Features=intel,ib
    NodeName=n2 Gres=gpu:k80:2,gpu:p40:2 Features=intel
    NodeName=n3 Features=amd,ib
    PartitionName=main Nodes=n[1-3] Default=YES
    PartitionName=short Nodes=n[1-3] MaxTime=30
    PartitionName=urgent Nodes=n[1-3] PriorityTier=2
"""


def write_conf(*texts, name="slurm.conf"):
    """Write these pieces of configuration to a file in the working directory, and return its path."""
    Path(name).write_text("\n".join(textwrap.dedent(text).strip() for text in texts) + "\n")
    return Path(name).absolute()
