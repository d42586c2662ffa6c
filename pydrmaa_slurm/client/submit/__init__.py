"""Get a descriptor submitted exactly once."""
