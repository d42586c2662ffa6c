"""When a pending task becomes eligible to start: its hold, its start time and its dependencies."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from native_spec_grammar import Condition

from .clock import SimClock
from .dependencies import SINGLETON, Dependencies, DependencyState
from .records import SimJob, SimTask

_REASONS = {
    DependencyState.MET: "BeginTime",
    DependencyState.LATER: "Dependency",
    DependencyState.NEVER: "DependencyNeverSatisfied",
}


class Eligibility:
    """Puts tasks into their job's `eligible` as soon as they may start. Check against Slurm's `job_independent`.

    `on_eligible` is called for a job that has eligible tasks, and `on_invalid_dependency` for a task that
    --kill-on-invalid-dep ends.
    """

    def __init__(
        self,
        clock: SimClock,
        on_eligible: Callable[[SimJob], None],
        on_invalid_dependency: Callable[[SimTask], None],
    ) -> None:
        self._clock = clock
        self._on_eligible = on_eligible
        self._on_invalid_dependency = on_invalid_dependency
        self._dependencies: dict[SimJob, Dependencies] = {}  # of the unfinished jobs that have any
        # For singleton:
        self._jobs_by_name: dict[str, OrderedDict[SimJob, None]] = defaultdict(OrderedDict)  # unfinished, oldest first
        self._running_by_name: Counter[str] = Counter()

    def add(self, job: SimJob, known_jobs: Mapping[int, SimJob]) -> None:
        """Start to follow a new job."""
        self._jobs_by_name[job.descriptor.name][job] = None
        if job.descriptor.dependency:
            dependencies = Dependencies(job.descriptor.dependency, known_jobs)
            self._dependencies[job] = dependencies
            for condition, awaited in list(dependencies.undecided.items()):
                if awaited and condition in dependencies.aftercorr:
                    awaited[0].job.aftercorr_dependants += (job,)
                self._review(job, condition)
        if job.begin > self._clock.now():
            job.timers += (self._clock.at(job.begin, self.update, job),)
        self.update(job)

    def update(self, job: SimJob, tasks: Iterable[SimTask] | None = None) -> None:
        """Make eligible those of a job's tasks that now are. By default it looks at all of them."""
        dependencies = self._dependencies.get(job)
        may_begin = job.begin <= self._clock.now()
        if dependencies and not dependencies.aftercorr and dependencies.state(None) is DependencyState.LATER:
            return  # which holds for every task
        if tasks is None:
            tasks = job.tasks.values()
        for task in tasks:
            if task.status.state != "PENDING" or task.status.held:
                continue
            state = DependencyState.MET
            if dependencies:
                state = dependencies.state(task.index)
            if state is DependencyState.MET and may_begin:
                job.eligible[task] = None
            elif state is DependencyState.NEVER and job.descriptor.kill_on_invalid_dep == "yes":
                self._on_invalid_dependency(task)
        if job.eligible:
            self._on_eligible(job)

    def reason(self, task: SimTask) -> str:
        """Return Slurm's reason for a pending task that is neither eligible nor held."""
        if dependencies := self._dependencies.get(task.job):
            return _REASONS[dependencies.state(task.index)]
        return "BeginTime"

    def on_start(self, task: SimTask) -> None:
        """Review the jobs that wait for a task that has started."""
        self._running_by_name[task.job.descriptor.name] += 1
        self._update_dependants(task)

    def on_stop(self, task: SimTask, was_running: bool) -> None:
        """Review the jobs that wait for a task that has ended or been requeued."""
        job = task.job
        name = job.descriptor.name
        if was_running:
            self._running_by_name[name] -= 1
        if not self._running_by_name[name]:
            del self._running_by_name[name]
        self._update_dependants(task)
        for dependant in job.aftercorr_dependants:
            if corresponding := dependant.tasks.get(task.index):
                self.update(dependant, [corresponding])

        same_name = self._jobs_by_name[name]
        if not job.unfinished:
            same_name.pop(job, None)
        if not same_name:
            del self._jobs_by_name[name]
            return
        oldest = next(iter(same_name))
        if oldest in self._dependencies:
            self._review_and_update(oldest, SINGLETON)

    def drop_dependencies(self, job: SimJob) -> None:
        """Let go of the dependencies of a job that has ended."""
        self._dependencies.pop(job, None)

    def _update_dependants(self, task: SimTask) -> None:
        dependants = task.dependants
        task.dependants = None
        if dependants:
            for dependant, condition in dependants:
                self._review_and_update(dependant, condition)

    def _review_and_update(self, job: SimJob, condition: Condition) -> None:
        if self._review(job, condition):
            self.update(job)

    def _review(self, job: SimJob, condition: Condition) -> bool:
        """Try to decide a condition, and return whether that worked. If not, it is reviewed again when it might."""
        dependencies = self._dependencies.get(job)
        if not dependencies or condition not in dependencies.undecided:
            return False
        if condition == SINGLETON:
            name = job.descriptor.name
            oldest = next(iter(self._jobs_by_name[name]))
            if oldest is not job or self._running_by_name[name]:
                return False
            dependencies.decide(condition)
            return True

        now = self._clock.now()
        delay = condition.delay * self._clock.minute
        if dependencies.review(condition, started_by=now - delay):
            return True
        awaited = dependencies.undecided[condition][-1]
        started = awaited.status.start_time or awaited.status.end_time
        if delay and started and started + delay > now:
            job.timers += (self._clock.at(started + delay, partial(self._review_and_update, job), condition),)
        else:
            awaited.dependants = awaited.dependants or []
            awaited.dependants.append((job, condition))
        return False
