"""Whether a simulated job's dependencies let it start."""

import enum
from collections.abc import Iterator, Mapping

from native_spec_grammar import Condition

from .records import Submission, Task


class Verdict(enum.IntEnum):
    NEVER = 0
    LATER = 1
    MET = 2


def by_task(submission: Submission) -> bool:
    """Whether tasks of one array can get different verdicts."""
    dependency = submission.job.dependency
    return bool(dependency and any(condition.type == "aftercorr" for condition in dependency.conditions))


def judge(task: Task, known: Mapping[int, Submission], now: float, minute: float) -> Verdict:
    if not (dependency := task.submission.job.dependency):
        return Verdict.MET
    verdicts = (_judge(condition, task, known, now - condition.delay * minute) for condition in dependency.conditions)
    return max(verdicts) if dependency.any_of else min(verdicts)


def _judge(condition: Condition, task: Task, known: Mapping[int, Submission], cutoff: float) -> Verdict:
    if condition.type == "singleton":
        return Verdict.LATER if any(_namesakes_ahead(task.submission, known)) else Verdict.MET
    others = [other.status for other in _targets(condition, task, known)]
    if not others:
        return Verdict.MET  # as Slurm treats a job that it does not know
    if condition.type in ("after", "expand"):
        begun = all(0 < (other.start_time or other.end_time) <= cutoff for other in others)
        return Verdict.MET if begun else Verdict.LATER
    if not all(other.ended for other in others):
        return Verdict.LATER
    succeeded = all(other.succeeded for other in others)
    wanted = {"afterok": True, "aftercorr": True, "afternotok": False}.get(condition.type, succeeded)
    return Verdict.MET if succeeded == wanted else Verdict.NEVER


def _targets(condition: Condition, task: Task, known: Mapping[int, Submission]) -> list[Task]:
    target = known.get(int(condition.job)) if condition.job and condition.job.isdecimal() else None
    if target is None:
        return []
    if condition.type == "aftercorr" and task.index in target.tasks:
        return [target.tasks[task.index]]
    if condition.tasks:
        return [target.tasks[index] for index in condition.tasks.indices() if index in target.tasks]
    return list(target.tasks.values())


def _namesakes_ahead(submission: Submission, known: Mapping[int, Submission]) -> Iterator[Submission]:
    earlier = True
    for other in known.values():
        if other is submission:
            earlier = False
        elif other.job.name == submission.job.name and (other.running or (earlier and other.unfinished)):
            yield other
