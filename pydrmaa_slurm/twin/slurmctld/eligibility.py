"""When a pending task becomes ready: its hold, its start time and its dependencies."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from native_spec_grammar import Condition

from .clock import SimClock
from .dependencies import SINGLETON, Dependencies, DependencyState
from .records import SimJob, SimTask


class Eligibility:
    """`on_ready` is called for a submission that has gained ready tasks, `on_hopeless` for a task to give up."""

    def __init__(
        self, clock: SimClock, on_ready: Callable[[SimJob], None], on_hopeless: Callable[[SimTask], None]
    ) -> None:
        self._clock, self._on_ready, self._on_hopeless = clock, on_ready, on_hopeless
        self._namesakes: dict[str, OrderedDict[SimJob, None]] = defaultdict(OrderedDict)
        self._running: Counter[str] = Counter()

    def add(self, submission: SimJob, known: Mapping[int, SimJob]) -> None:
        job = submission.job
        self._namesakes[job.name][submission] = None
        if job.dependency:
            submission.dependencies = dependencies = Dependencies(job.dependency, known)
            for condition, tasks in list(dependencies.open.items()):
                if tasks and condition in dependencies.corresponding:
                    tasks[0].submission.followers += (submission,)
                self._review(submission, condition)
        if submission.begin > self._clock.now():
            submission.timers += (self._clock.at(submission.begin, self.admit, submission),)
        self.admit(submission)

    def admit(self, submission: SimJob, tasks: Iterable[SimTask] | None = None) -> None:
        """Make ready those of the tasks, or of all, that can be."""
        dependencies, is_due = submission.dependencies, submission.begin <= self._clock.now()
        if dependencies and not dependencies.corresponding and dependencies.verdict(None) is DependencyState.LATER:
            return
        for task in submission.tasks.values() if tasks is None else tasks:
            if task.status.state == "PENDING" and not task.status.held:
                verdict = dependencies.verdict(task.index) if dependencies else DependencyState.MET
                if verdict is DependencyState.MET and is_due:
                    submission.ready[task] = None
                elif verdict is DependencyState.NEVER and submission.job.kill_on_invalid_dep == "yes":
                    self._on_hopeless(task)
        if submission.ready:
            self._on_ready(submission)

    def reason(self, task: SimTask) -> str:
        """For a pending task that is neither ready nor held."""
        dependencies = task.submission.dependencies
        verdict = dependencies.verdict(task.index) if dependencies else DependencyState.MET
        return {DependencyState.MET: "BeginTime", DependencyState.LATER: "Dependency"}.get(
            verdict, "DependencyNeverSatisfied"
        )

    def on_start(self, task: SimTask) -> None:
        self._running[task.submission.job.name] += 1
        self._tell_dependants(task)

    def on_stop(self, task: SimTask, was_running: bool) -> None:
        """It has ended or been requeued."""
        submission, name = task.submission, task.submission.job.name
        if was_running:
            self._running[name] -= 1
        if not self._running[name]:
            del self._running[name]
        self._tell_dependants(task)
        for follower in submission.followers:
            if partner := follower.tasks.get(task.index):
                self.admit(follower, [partner])
        namesakes = self._namesakes[name]
        if not submission.unfinished:
            namesakes.pop(submission, None)
        if not namesakes:
            del self._namesakes[name]
        elif (first := next(iter(namesakes))).dependencies:
            self._reconsider(first, SINGLETON)

    def _tell_dependants(self, task: SimTask) -> None:
        dependants, task.dependants = task.dependants, None
        for dependant, condition in dependants or ():
            self._reconsider(dependant, condition)

    def _reconsider(self, submission: SimJob, condition: Condition) -> None:
        if self._review(submission, condition):
            self.admit(submission)

    def _review(self, submission: SimJob, condition: Condition) -> bool:
        """Whether that decided the condition. If not, it is looked at again when that may have changed."""
        dependencies, now, delay = submission.dependencies, self._clock.now(), condition.delay * self._clock.minute
        if not dependencies or condition not in dependencies.open:
            return False
        if condition == SINGLETON:
            name = submission.job.name
            if decided := next(iter(self._namesakes[name])) is submission and not self._running[name]:
                dependencies.settle(condition)
            return decided
        if dependencies.review(condition, now - delay):
            return True
        awaited = dependencies.open[condition][-1]
        if delay and (begun := awaited.status.start_time or awaited.status.end_time) and begun + delay > now:
            submission.timers += (self._clock.at(begun + delay, partial(self._reconsider, submission), condition),)
        else:
            awaited.dependants = awaited.dependants or []
            awaited.dependants.append((submission, condition))
        return False
