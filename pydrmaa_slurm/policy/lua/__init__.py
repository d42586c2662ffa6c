"""Slurm's interface for job_submit.lua, without Slurm."""
