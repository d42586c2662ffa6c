"""Slurm's job ids."""

import re

from ..errors import InvalidJobException

_NUMBER_LIMIT = 0xFFFFFFFD
_FORM = re.compile(r"0*([0-9]{1,10})(?:_0*([0-9]{1,10}))?(?:\.(\w[\w.-]{0,199}))?", re.ASCII)


class JobId(str):
    """A job's id: `123`, `123_4` for an array task, and either with `.cluster` for another cluster."""

    __slots__ = ()

    @classmethod
    def of(cls, number: int | str, task: int | None = None, cluster: str | None = None) -> "JobId":
        """Put an id together from its parts."""
        text = str(number)
        if task is not None:
            text += f"_{task}"
        if cluster:
            text += f".{cluster}"
        return cls(text)

    @classmethod
    def parse(cls, text: str) -> "JobId":
        """Read an id that a user gave. Raises InvalidJobException if it is not well formed."""
        found = _FORM.fullmatch(text.strip())
        if not found:
            raise InvalidJobException(f"{text[:80]!r} is not a job id such as 123, 123_4 or 123.cluster")
        number, task, cluster = found.groups()
        if task is None:
            return cls.of(number, None, cluster)
        return cls.of(number, int(task), cluster)

    @property
    def is_possible(self) -> bool:
        """Whether a job can have this number. Slurm's commands fail on any other, whatever else they were asked."""
        return 0 < self.number < _NUMBER_LIMIT

    @property
    def local(self) -> str:
        """The id on its own cluster."""
        return self.partition(".")[0]

    @property
    def number(self) -> int:
        """The number of the job, or of the task's array."""
        return int(self.partition(".")[0].partition("_")[0])

    @property
    def task(self) -> int | None:
        """The task's index, or None for a bare id."""
        index = self.partition(".")[0].partition("_")[2]
        if not index:
            return None
        return int(index)

    @property
    def cluster(self) -> str | None:
        """The cluster's name, or None for the local one."""
        return self.partition(".")[2] or None

    def with_task(self, task: int | None) -> "JobId":
        """Return the id of another task of the same array or, for None, the array's bare id."""
        return JobId.of(self.number, task, self.cluster)
