"""What slurmrestd cannot be told."""


class Inexpressible(Exception):
    """Its arguments are the options, as sbatch spells them."""
