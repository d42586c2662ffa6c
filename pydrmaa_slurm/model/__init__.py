"""The values that pass between the session and a backend. Nothing here does I/O."""
