"""Keep to half of Slurm's default rate limit, which is a burst of 30 RPCs and then 2 a second (rate_limit.c)."""

import math

BURST = 15.0
REFILL_PER_SECOND = 1.0


class TokenBucket:
    """Counts requests against the limit. It stops nobody: a caller may overdraw, by at most one token."""

    def __init__(self) -> None:
        self._tokens = BURST
        self.spent_at = -math.inf

    def spend(self, now: float) -> None:
        """Count one request."""
        self._tokens = max(-1.0, self._left(now) - 1)
        self.spent_at = now

    def delay(self, now: float, count: int = 1) -> float:
        """Return the seconds until the last of so many requests may be made."""
        return max(0.0, count - self._left(now)) / REFILL_PER_SECOND

    def _left(self, now: float) -> float:
        return min(BURST, self._tokens + (now - self.spent_at) * REFILL_PER_SECOND)
