"""Points in time, for --begin and --deadline. Check this against Slurm's parse_time."""

import re
from datetime import date, datetime, time, timedelta

import attrs

from .base import Kind, Spelled

_SECONDS_PER_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_HOUR_OF = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_EPOCH = r"uts([0-9]{7,11})"
_UNITS = "|".join(_SECONDS_PER_UNIT)
_FROM_NOW = rf"now\s*(?:(?P<sign>[+-])\s*(?P<count>[0-9]{{1,10}})\s*(?:(?P<unit>{_UNITS})s?)?)?"
# One part of a date and time. The parts may come in any order.
_PART = rf"""
    (?P<relative>today|tomorrow)
  | (?P<named_hour>{"|".join(_HOUR_OF)})
  | (?P<hour>[0-9]{{1,2}}):(?P<minute>[0-9]{{2}})(?::(?P<second>[0-9]{{2}}))?(?:\s*(?P<half>am|pm))?
  | (?P<iso>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})
  | (?P<month>[0-9]{{1,2}})[./]?(?P<day>[0-9]{{1,2}})(?:[./]?(?P<year>[0-9]{{2}}))?
  | [-t\ ]
  | (?P<other>.)
"""
_MAX_CHARACTERS = 64


@attrs.frozen
class Moment(Spelled):
    """The value of --begin or --deadline."""

    @classmethod
    def at(cls, epoch: float) -> "Moment":
        """Make the moment that is this many seconds after the epoch."""
        return cls(f"uts{int(epoch)}")  # the one spelling that no time zone can change

    def epoch(self, now: float) -> float:
        """Return when this is, in seconds after the epoch, for a job submitted at `now`."""
        text = self.text.lower()
        if found := re.fullmatch(_EPOCH, text):
            return int(found[1])
        if found := re.fullmatch(_FROM_NOW, text):
            seconds = int(found["count"] or 0) * _SECONDS_PER_UNIT[found["unit"] or "second"]
            if found["sign"] == "-":
                return now - seconds
            return now + seconds
        return _on_calendar(text, datetime.fromtimestamp(now)).timestamp()


def _on_calendar(text: str, now: datetime) -> datetime:
    """Read a date, a time of day or both. Without its year or its day, it is the next such moment."""
    day = None
    clock = None
    lacks_year = False
    for part in re.finditer(_PART, text, re.VERBOSE | re.DOTALL):
        if part["other"]:
            raise ValueError
        if part["relative"] == "today":
            day = now.date()
        elif part["relative"] == "tomorrow":
            day = now.date() + timedelta(days=1)
        elif part["iso"]:
            day = date.fromisoformat(part["iso"])
        elif part["month"]:
            lacks_year = not part["year"]
            year = now.year if lacks_year else 2000 + int(part["year"])
            day = date(year, int(part["month"]), int(part["day"]))
        elif part["named_hour"]:
            clock = time(_HOUR_OF[part["named_hour"]])
        elif part["hour"]:
            clock = _time_of_day(part)

    if day is None:
        if clock is None:
            raise ValueError
        return _next_at(clock, now)
    moment = datetime.combine(day, clock or time())
    if lacks_year and moment <= now:
        return moment.replace(year=now.year + 1)
    return moment


def _next_at(clock: time, now: datetime) -> datetime:
    """Return this time today, or tomorrow if its minute has already begun."""
    day = now.date()
    if (clock.hour, clock.minute) <= (now.hour, now.minute):
        day += timedelta(days=1)
    return datetime.combine(day, clock)


def _time_of_day(part: re.Match[str]) -> time:
    hour = int(part["hour"])
    if part["half"]:
        if hour > 12:
            raise ValueError
        hour %= 12
    if part["half"] == "pm":
        hour += 12
    return time(hour, int(part["minute"]), int(part["second"] or 0))


def _read(text: str) -> Moment:
    if len(text) > _MAX_CHARACTERS:
        raise ValueError
    moment = Moment(text)
    moment.epoch(datetime.now().timestamp())  # raises ValueError for text that is not a moment
    return moment


MOMENT = Kind("YYYY-MM-DD[THH:MM[:SS]], HH:MM[:SS], now+N[unit] or a word such as noon or tomorrow", _read)
