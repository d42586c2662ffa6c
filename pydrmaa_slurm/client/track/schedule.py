"""When to ask the controller next."""

import math

from ...slurm.rate_limit import TokenBucket

# Seconds between two queries:
QUICK = 0.25  # while someone waits and there was recent activity
ENDING = 0.05  # after a job was first seen finishing, or was acted on
STEADY = 1.0
SLOWEST = 5.0
RECENT = 5.0  # seconds for which a submission, an action or a change counts as recent activity


def expiry(began: float, answered: float, max_age: float) -> float:
    """Return when an answer goes stale: `max_age` after the query began, unless a slow one would never be fresh."""
    return max(began + max_age, answered + max_age / 2)


class PollSchedule:
    """Polls quickly while jobs change, and ever more slowly while they do not. Times are monotonic."""

    def __init__(self) -> None:
        self.slowest = SLOWEST
        self.duration = 0.0  # of a query, lately
        self.bucket = TokenBucket()  # of queries, which are two RPCs each
        self._last_query = -math.inf
        self._last_activity = -math.inf
        self._ending = False

    def restart(self, now: float) -> None:
        """Start again after idling. What was just submitted or looked up needs no query at once."""
        self._last_query = now

    def note_activity(self, now: float, *, ending: bool = False) -> None:
        """Poll quickly again. With `ending`, a job is about to end."""
        self._last_activity = now
        self._ending |= ending

    def note_query(self, now: float) -> None:
        """Count a query that begins now."""
        self.bucket.spend(now)
        self._last_query = now
        self._ending = False

    def note_duration(self, seconds: float) -> None:
        """Learn how long queries take, without letting one slow answer decide."""
        self.duration = min(seconds, SLOWEST, 2 * self.duration + 0.1)

    def recently_active(self, now: float) -> bool:
        """Tell whether there was a submission, an action or a change just before this time."""
        return now - self._last_activity < RECENT

    def due(self, now: float, *, waited_for: bool) -> float:
        """Return the time of the next query."""
        if not (waited_for and self.recently_active(self._last_query)):
            quiet_for = self._last_query - self._last_activity
            interval = min(self.slowest, STEADY * max(1, quiet_for / RECENT))
        elif self._ending:
            interval = ENDING
        else:
            interval = QUICK
        rest = min(self.slowest, 3 * self.duration)  # a slow answer means a long queue or a busy controller
        return max(self._last_query + max(interval, rest), now + self.bucket.delay(now))

    def due_on_request(self) -> float:
        """Return when to query for a backend that has reported a change: soon, but sparing the processor."""
        return self.bucket.spent_at + 5 * self.duration
