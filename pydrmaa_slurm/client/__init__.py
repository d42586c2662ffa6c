"""Describe, submit, track and control jobs, on any backend."""
