"""Test a workflow on a private simulated cluster: `SimCluster`, whose virtual clock begins at `START`."""

from .twin.sim_cluster import START, Allocation, SimCluster

__all__ = ["START", "Allocation", "SimCluster"]
