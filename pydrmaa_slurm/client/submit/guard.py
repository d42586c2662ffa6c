"""Cancel the jobs that a caller will never learn of."""

import threading

from .attempts import Attempts

_SEARCH_TIMEOUT = 2  # seconds for which Ctrl-C waits for a job whose id was not told


class SubmissionGuard:
    """Goes around a whole call that submits. If the call ends in an exception, its jobs are cancelled."""

    def __init__(self) -> None:
        self._attempts: list[Attempts] = []

    def add(self, attempts: Attempts) -> None:
        """Answer for a job, from before its first request is sent."""
        self._attempts.append(attempts)

    def keep_jobs(self, count: int) -> None:
        """Leave the first so many jobs alone, because the exception that follows tells the caller of them."""
        del self._attempts[:count]

    def __enter__(self) -> "SubmissionGuard":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            return
        for attempts in reversed(self._attempts):  # a later array may be waiting for an earlier one
            attempts.cancel()
            if attempts.is_in_doubt:
                # On a thread, because Slurm may not answer, and Ctrl-C must not hang.
                search = threading.Thread(target=attempts.cancel_extra_jobs, name="pydrmaa-slurm-cleanup", daemon=True)
                search.start()
                search.join(_SEARCH_TIMEOUT)
