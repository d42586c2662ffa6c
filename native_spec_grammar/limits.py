"""Input beyond these limits is refused before any work is done on it."""

MAX_LENGTH = 130_000  # characters in a specification; Linux passes no argument above 128 KiB
MAX_NESTING = 16  # brackets and parentheses in a constraint
MAX_HOSTS = 100_000  # names that a host list stands for
MAX_HOST_LENGTH = 255  # characters in a host name
MAX_ARRAY_TASKS = 1_000_000
