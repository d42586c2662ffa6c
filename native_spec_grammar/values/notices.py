"""How a job or its owner is told of events: warning signals and mail."""

import re
from signal import NSIG, Signals

import attrs

from .base import Kind, Spelled

MAX_WARNING_SECONDS = 65535
MAIL_EVENTS = (
    *("NONE", "BEGIN", "END", "FAIL", "REQUEUE", "ALL", "INVALID_DEPEND", "STAGE_OUT", "ARRAY_TASKS"),
    *("TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_80", "TIME_LIMIT_50"),
)
_SIGNAL = re.compile(r"(R?B?R?):?(?:SIG)?([A-Z][A-Z0-9]+|[0-9]{1,2})(?:@([0-9]{1,5}))?")


@attrs.frozen
class WarningSignal(Spelled):
    number: int
    seconds: int  # before the time limit
    batch_only: bool  # to the job's command, not to its srun steps
    on_reservation: bool


@attrs.frozen
class MailTypes(Spelled):
    events: frozenset[str]


def read_signal(text: str) -> WarningSignal:
    if not (found := _SIGNAL.fullmatch(text.upper())):
        raise ValueError
    flags, name, seconds = found[1], found[2], int(found[3] or 60)
    number = int(name) if name.isdigit() else int(Signals.__members__.get(f"SIG{name}", 0))
    if not 0 < number < NSIG:
        raise ValueError(f"there is no signal {name}")
    if seconds > MAX_WARNING_SECONDS:
        raise ValueError(f"Slurm warns at most {MAX_WARNING_SECONDS} seconds ahead")
    return WarningSignal(text, number, seconds, "B" in flags, "R" in flags)


def read_mail_types(text: str) -> MailTypes:
    events = frozenset(filter(None, text.upper().split(",")))
    if not events or not events.issubset(MAIL_EVENTS):
        raise ValueError
    return MailTypes(text, frozenset() if "NONE" in events else events)


SIGNAL = Kind("[B:]SIGNAL[@SECONDS] such as B:USR1@120", read_signal)
MAIL_TYPES = Kind(f"a list of {', '.join(MAIL_EVENTS)}", read_mail_types)
