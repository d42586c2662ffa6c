"""What tells a job from another with the same number.

Slurm reuses numbers: when they wrap around, and after a crash that loses the controller's latest state.
"""

import attrs

CLOCK_SKEW = 300  # seconds by which Slurm's times may differ from ours; munge tolerates no more
VERIFIED_SECONDS = 0.2  # too short for the controller to crash, start again and give the id to another job


@attrs.frozen(kw_only=True, weakref_slot=False)
class Identity:
    """What one of Slurm's records shows of who submitted a job, and when."""

    tag: str | None  # empty if the job has none; None if the record would not show it
    name: str
    owner: str
    submit_times: tuple[int, ...]  # oldest first: each requeue sets a new one
    restarts: int = 0
    array_size: int = 0  # the number of tasks that were submitted; 0 if the record does not show it
    is_partial: bool = False  # accounting has had only part of the record so far
    is_federated: bool = False  # each sibling cluster then has its own submit time

    def is_same_job(self, seen: "Identity") -> bool:
        """Tell whether a record, which is no older than this one, is of the same job."""
        if self.tag is not None and seen.tag is not None and (self.tag or seen.tag):
            return self.tag == seen.tag
        if self.owner and seen.owner and self.owner != seen.owner:
            return False
        if not set(self.submit_times).isdisjoint(seen.submit_times):
            return True
        delay = seen.submit_times[0] - self.submit_times[-1]
        if self.is_federated and abs(delay) <= CLOCK_SKEW:
            return True
        # Slurm counts the restart first, and sets the new submit time once the job has left its nodes.
        return delay > 0 and seen.restarts >= max(1, self.restarts)

    def is_older_than(self, seen: "Identity") -> bool:
        """Tell whether another job was submitted after this one, as far as whole seconds show."""
        return self.submit_times[0] <= seen.submit_times[0]

    def updated(self, seen: "Identity") -> "Identity":
        """Add what another record of the same job shows."""
        if seen == self:
            return self
        return attrs.evolve(
            seen,
            tag=self.tag or seen.tag,
            submit_times=tuple(sorted({*self.submit_times, *seen.submit_times})),
            array_size=self.array_size or seen.array_size,
        )


@attrs.frozen(kw_only=True, weakref_slot=False)
class ExpectedIdentity:
    """What we know of a job that we submitted, until Slurm first shows it. Times are by our own clock."""

    tag: str
    name: str
    sent_at: int
    answered_at: int

    def is_same_job(self, seen: Identity) -> bool:
        """Tell whether a record is of this job. Where it shows no tag, the name and the time must do."""
        if seen.tag:
            return seen.tag == self.tag
        if seen.is_partial or self.name not in seen.name:  # a site may add to the name
            return False
        submitted = seen.submit_times[0]
        if submitted < self.sent_at - CLOCK_SKEW:
            return False
        return submitted <= self.answered_at + CLOCK_SKEW or seen.restarts > 0

    def is_older_than(self, seen: Identity) -> bool:
        """Tell whether another job was submitted after this one, as far as whole seconds show."""
        return self.sent_at <= seen.submit_times[0]

    def updated(self, seen: Identity) -> Identity:
        """Take the identity that Slurm shows."""
        return seen
