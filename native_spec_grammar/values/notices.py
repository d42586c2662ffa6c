"""How a job or its owner is told of events: warning signals and mail."""

import re
from signal import NSIG, Signals

import attrs

from .base import Kind, Spelled

MAX_WARNING_SECONDS = 65535
MAIL_EVENTS = (
    "NONE",
    "BEGIN",
    "END",
    "FAIL",
    "REQUEUE",
    "ALL",
    "INVALID_DEPEND",
    "STAGE_OUT",
    "ARRAY_TASKS",
    "TIME_LIMIT",
    "TIME_LIMIT_90",
    "TIME_LIMIT_80",
    "TIME_LIMIT_50",
)
_DEFAULT_WARNING_SECONDS = 60
_SIGNAL = re.compile(r"(?P<flags>R?B?R?):?(?:SIG)?(?P<name>[A-Z][A-Z0-9]+|[0-9]{1,2})(?:@(?P<seconds>[0-9]{1,5}))?")


@attrs.frozen
class WarningSignal(Spelled):
    """The value of --signal."""

    number: int
    seconds: int  # before the time limit
    batch_only: bool  # to the job's command, not to its srun steps
    on_reservation: bool  # also before a reservation needs the job's nodes


@attrs.frozen
class MailTypes(Spelled):
    """The value of --mail-type."""

    events: frozenset[str]  # empty for NONE


def read_signal(text: str) -> WarningSignal:
    """Read [R][B]:SIGNAL[@SECONDS], as Slurm's get_signal_opts does."""
    found = _SIGNAL.fullmatch(text.upper())
    if found is None:
        raise ValueError
    flags = found["flags"]
    name = found["name"]
    seconds = int(found["seconds"] or _DEFAULT_WARNING_SECONDS)
    number = _signal_number(name)
    if not 0 < number < NSIG:
        raise ValueError(f"there is no signal {name}")
    if seconds > MAX_WARNING_SECONDS:
        raise ValueError(f"Slurm warns at most {MAX_WARNING_SECONDS} seconds ahead")
    return WarningSignal(text, number, seconds, batch_only="B" in flags, on_reservation="R" in flags)


def _signal_number(name: str) -> int:
    """Return the number for a name such as USR1 or 10, or 0 if there is no such name."""
    if name.isdigit():
        return int(name)
    return int(Signals.__members__.get(f"SIG{name}", 0))


def read_mail_types(text: str) -> MailTypes:
    """Read a list of events, as Slurm's parse_mail_type does. NONE cancels the others."""
    events = frozenset(filter(None, text.upper().split(",")))
    if not events or not events.issubset(MAIL_EVENTS):
        raise ValueError
    if "NONE" in events:
        events = frozenset()
    return MailTypes(text, events)


SIGNAL = Kind("[B:]SIGNAL[@SECONDS] such as B:USR1@120", read_signal)
MAIL_TYPES = Kind(f"a list of {', '.join(MAIL_EVENTS)}", read_mail_types)
