"""From an admitted job and the state of the nodes to cores, memory and devices."""
