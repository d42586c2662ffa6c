"""What happens once a job has started: real processes, or a scripted end."""
