"""Half of Slurm's default rate limit, which is a burst of 30 RPCs and then 2 a second."""

BURST = 15.0
REFILL = 1.0  # a second


class Allowance:
    """Times are `time.monotonic()`. It only keeps count: a caller may overdraw, by at most one."""

    def __init__(self) -> None:
        self._tokens, self.spent_at = BURST, float("-inf")

    def spend(self, now: float) -> None:
        self._tokens = max(-1.0, self._left(now) - 1)
        self.spent_at = now

    def wait(self, now: float, count: int = 1) -> float:
        """Seconds until the last of so many can be spent."""
        return max(0.0, count - self._left(now)) / REFILL

    def _left(self, now: float) -> float:
        return min(BURST, self._tokens + (now - self.spent_at) * REFILL)
