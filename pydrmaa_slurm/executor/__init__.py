"""Jobs as futures, for scripts. Built on the same client and tracker as a DRMAA session."""

from .executor import Executor
from .failures import JobFailedException, PartlySubmittedException
from .future import JobFuture

__all__ = ["Executor", "JobFailedException", "JobFuture", "PartlySubmittedException"]
