"""Whether a simulated job's dependencies let it start."""

import enum
from collections.abc import Iterator, Mapping

from native_spec_grammar import Condition

from .records import Submission, Task

_ON_ENDS = ("afterok", "afternotok", "afterany")


class Verdict(enum.IntEnum):
    NEVER = 0
    LATER = 1
    MET = 2


def _conditions(submission: Submission) -> tuple[Condition, ...]:
    return submission.job.dependency.conditions if submission.job.dependency else ()


def link(submission: Submission, known: Mapping[int, Submission]) -> None:
    """Hold on to the jobs depended on, whose outcomes must outlast the simulator's memory of them."""
    for job in {each.job for each in _conditions(submission) if each.job and each.job.isdecimal()}:
        if target := known.get(int(job)):
            submission.targets[job] = target.tasks
            if target.unfinished:
                target.dependants.append(submission)


def waits_only_for_ends(submission: Submission) -> bool:
    """If so, its verdict changes only when one of its targets has wholly ended."""
    return all(each.type in _ON_ENDS and not (each.tasks or each.delay) for each in _conditions(submission))


def by_task(submission: Submission) -> bool:
    """Whether tasks of one array can get different verdicts."""
    return any(condition.type == "aftercorr" for condition in _conditions(submission))


def judge(task: Task, known: Mapping[int, Submission], now: float, minute: float) -> Verdict:
    if not (dependency := task.submission.job.dependency):
        return Verdict.MET
    verdicts = (_judge(condition, task, known, now - condition.delay * minute) for condition in dependency.conditions)
    return max(verdicts) if dependency.any_of else min(verdicts)


def _judge(condition: Condition, task: Task, known: Mapping[int, Submission], cutoff: float) -> Verdict:
    if condition.type == "singleton":
        return Verdict.LATER if any(_namesakes_ahead(task.submission, known)) else Verdict.MET
    others = [other.status for other in _targets(condition, task)]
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


def _targets(condition: Condition, task: Task) -> list[Task]:
    tasks = task.submission.targets.get(condition.job or "", {})
    if condition.type == "aftercorr" and task.index in tasks:
        return [tasks[task.index]]
    if condition.tasks:
        return [tasks[index] for index in condition.tasks.indices() if index in tasks]
    return list(tasks.values())


def _namesakes_ahead(submission: Submission, known: Mapping[int, Submission]) -> Iterator[Submission]:
    earlier = True
    for other in known.values():
        if other is submission:
            earlier = False
        elif other.job.name == submission.job.name and (other.running or (earlier and other.unfinished)):
            yield other
