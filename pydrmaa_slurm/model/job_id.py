"""Slurm's job ids."""

import re

from ..errors import InvalidJobException

_NUMBER_LIMIT = 0xFFFFFFFD
_FORM = re.compile(r"0*([0-9]{1,10})(?:_0*([0-9]{1,10}))?(?:\.(\w[\w.-]{0,199}))?", re.ASCII)


class JobId(str):
    """`123`, `123_4` for an array task, and either with `.cluster` for another cluster."""

    __slots__ = ()

    @classmethod
    def of(cls, number: int | str, task: int | None = None, cluster: str | None = None) -> "JobId":
        return cls(f"{number}{'' if task is None else f'_{task}'}{f'.{cluster}' if cluster else ''}")

    @classmethod
    def parse(cls, text: str) -> "JobId":
        if not (found := _FORM.fullmatch(text.strip())):
            raise InvalidJobException(f"{text[:80]!r} is not a job id such as 123, 123_4 or 123.cluster")
        return cls.of(found[1], int(found[2]) if found[2] else None, found[3])

    @property
    def is_possible(self) -> bool:
        """Slurm's commands fail on a number out of this range, whatever else they were asked."""
        return 0 < self.number < _NUMBER_LIMIT

    @property
    def local(self) -> str:
        """The id on its own cluster."""
        return self.partition(".")[0]

    @property
    def number(self) -> int:
        return int(self.local.partition("_")[0])

    @property
    def task(self) -> int | None:
        task = self.local.partition("_")[2]
        return int(task) if task else None

    @property
    def cluster(self) -> str | None:
        return self.partition(".")[2] or None

    def with_task(self, task: int | None) -> "JobId":
        return JobId.of(self.number, task, self.cluster)
