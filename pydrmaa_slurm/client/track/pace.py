"""When to ask the controller next."""

from ...backends.allowance import Allowance

QUICK = 0.25  # seconds between queries while someone waits for a young job
ENDING = 0.05  # after a job was first seen finishing, or was acted on
STEADY = 1.0
SLOWEST = 5.0
YOUNG = 5.0  # seconds after the last submission, action or change


def expiry(began: float, answered: float, max_age: float) -> float:
    """When an answer goes stale: `max_age` after the query began, unless a slow one would then never be fresh."""
    return max(began + max_age, answered + max_age / 2)


class Pace:
    def __init__(self) -> None:
        self.slowest = SLOWEST
        self.duration = 0.0  # of the last query that was answered
        self._last = self._event = float("-inf")
        self._ending = False
        self.allowance = Allowance()  # of queries, which are two RPCs each

    def restart(self, now: float) -> None:
        """After idling: what was just submitted or looked up needs no query at once."""
        self._last = now

    def excite(self, now: float, *, ending: bool = False) -> None:
        self._event = now
        self._ending |= ending

    def begin_query(self, now: float) -> None:
        self.allowance.spend(now)
        self._last, self._ending = now, False

    def is_young(self, now: float) -> bool:
        return now - self._event < YOUNG

    def due(self, now: float, *, waited_for: bool) -> float:
        if waited_for and self.is_young(self._last):
            interval = ENDING if self._ending else QUICK
        else:
            interval = min(self.slowest, max(STEADY, (self._last - self._event) / YOUNG * STEADY))
        rest = min(self.slowest, 3 * self.duration)  # a slow answer means a long queue or a busy controller
        return max(self._last + max(interval, rest), now + self.allowance.wait(now))

    def due_when_told(self) -> float:
        """For a backend that announces changes: soon, but leaving most of the processor to others."""
        return self.allowance.spent_at + 5 * self.duration
