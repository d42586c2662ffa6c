"""Keep the state of every job, with one watcher and one query for each controller."""
