"""Points in time, for --begin and --deadline."""

import re
from datetime import date, datetime, time, timedelta

import attrs

from .base import Kind, Spelled

_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_HOUR_OF = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_EPOCH = r"uts([0-9]{7,11})"
_FROM_NOW = rf"now\s*(?:([+-])\s*([0-9]{{1,10}})\s*(?:({'|'.join(_SECONDS_IN)})s?)?)?"
_PART = rf"""
    (?P<relative>today|tomorrow)
  | (?P<meal>{"|".join(_HOUR_OF)})
  | (?P<hour>[0-9]{{1,2}}):(?P<minute>[0-9]{{2}})(?::(?P<second>[0-9]{{2}}))?(?:\s*(?P<half>am|pm))?
  | (?P<iso>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})
  | (?P<month>[0-9]{{1,2}})[./]?(?P<day>[0-9]{{1,2}})(?:[./]?(?P<year>[0-9]{{2}}))?
  | [-t\ ]
  | (?P<other>.)
"""
_LONGEST = 64


@attrs.frozen
class Moment(Spelled):
    @classmethod
    def at(cls, epoch: float) -> "Moment":
        return cls(f"uts{int(epoch)}")  # the one spelling that no time zone can change

    def epoch(self, now: float) -> float:
        """When this is, for a job submitted at `now`."""
        text = self.text.lower()
        if found := re.fullmatch(_EPOCH, text):
            return int(found[1])
        if found := re.fullmatch(_FROM_NOW, text):
            return now + int((found[1] or "") + (found[2] or "0")) * _SECONDS_IN[found[3] or "second"]
        return _on_calendar(text, datetime.fromtimestamp(now)).timestamp()


def _on_calendar(text: str, now: datetime) -> datetime:
    day, clock, yearless = None, None, False
    for part in re.finditer(_PART, text, re.VERBOSE | re.DOTALL):
        if part["other"]:
            raise ValueError
        if part["relative"]:
            day = now.date() + timedelta(days=part["relative"] == "tomorrow")
        elif part["iso"]:
            day = date.fromisoformat(part["iso"])
        elif part["month"]:
            yearless = not part["year"]
            day = date(now.year if yearless else 2000 + int(part["year"]), int(part["month"]), int(part["day"]))
        elif part["meal"]:
            clock = time(_HOUR_OF[part["meal"]])
        elif part["hour"]:
            clock = _clock(part)
    if day:
        moment = datetime.combine(day, clock or time())
        return moment.replace(year=now.year + 1) if yearless and moment <= now else moment
    if not clock:
        raise ValueError
    passed = (clock.hour, clock.minute) <= (now.hour, now.minute)
    return datetime.combine(now.date() + timedelta(days=passed), clock)


def _clock(part: re.Match[str]) -> time:
    hour = int(part["hour"])
    if part["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (part["half"] == "pm")
    return time(hour, int(part["minute"]), int(part["second"] or 0))


def _read(text: str) -> Moment:
    if len(text) > _LONGEST:
        raise ValueError
    moment = Moment(text)
    moment.epoch(datetime.now().timestamp())
    return moment


MOMENT = Kind("YYYY-MM-DD[THH:MM[:SS]], HH:MM[:SS], now+N[unit] or a word such as noon or tomorrow", _read)
