from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from pydrmaa_slurm.client.track.schedule import PollSchedule


def query_times(events, seconds, waited_for=True):
    """When a watcher would query, if jobs changed at the given times."""
    pace, times, events = PollSchedule(), [], sorted(events)
    pace.restart(0)
    pace.note_activity(0)
    while (now := pace.due(times[-1] if times else 0, waited_for=waited_for)) < seconds:
        pace.note_query(now)
        times.append(now)
        while events and events[0] <= now:
            pace.note_activity(now, ending=bool(events.pop(0) % 2))
    return times


def test_quick_for_a_young_job_then_one_query_in_five_seconds():
    gaps = {later: later - earlier for earlier, later in pairwise([0, *query_times([], 120)])}
    assert {gap for time, gap in gaps.items() if time <= 4.5} == {0.25}
    assert {round(gap, 6) for time, gap in gaps.items() if time > 35} == {5}


def test_no_hurry_when_nobody_waits():
    assert query_times([], 5, waited_for=False) == [1, 2, 3, 4]


@given(st.lists(st.integers(0, 60), max_size=80))
def test_no_stretch_of_time_exceeds_slurms_rate_limit(events):
    times = query_times(events, 60)
    for first, start in enumerate(times):
        assert all(2 * (count + 1) <= 30 + 2 * (end - start) + 1e-6 for count, end in enumerate(times[first:]))
