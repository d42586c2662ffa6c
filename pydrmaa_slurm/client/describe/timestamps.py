"""Read DRMAA's partial timestamps, which may leave out the century, the year, the month or the whole date."""

import re
from datetime import date, datetime, time, timedelta, timezone

_FORM = "[[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]"
_TIMESTAMP = r"""
    (?:
        (?:
            (?: (?P<century>[0-9]{2})? (?P<year>[0-9]{2}) / )?
            (?P<month>[0-9]{1,2}) /
        )?
        (?P<day>[0-9]{1,2}) \s+
    )?
    (?P<hour>[0-9]{1,2}) : (?P<minute>[0-9]{2}) (?: : (?P<second>[0-5][0-9]|6[01]) )?
    (?: \s* (?P<sign>[-+]) (?P<zone_hours>[0-9]{1,2}) : (?P<zone_minutes>[0-5][0-9]) )?
"""
_MAX_STEPS_AHEAD = 8  # the next 29 February can be eight years off


def read_timestamp(text: str, now: float) -> float:
    """Return the first time from `now` on that matches `text`, in seconds since the epoch, or raise ValueError.

    A full date is returned even if it has passed.
    """
    match = re.fullmatch(_TIMESTAMP, text.strip(), re.VERBOSE)
    if not match:
        raise ValueError(f"expected {_FORM}")
    given = {name: int(value) for name, value in match.groupdict().items() if value and name != "sign"}
    zone = _time_zone(match["sign"], given)
    time_of_day = time(given["hour"], given["minute"], tzinfo=zone)

    def epoch_seconds_on(day: date) -> float:
        # The seconds are added afterwards because DRMAA allows 60 and 61, and datetime does not.
        return datetime.combine(day, time_of_day).timestamp() + given.get("second", 0)

    if "century" in given:
        year = given["century"] * 100 + given["year"]
        return epoch_seconds_on(date(year, given["month"], given["day"]))
    today = datetime.fromtimestamp(now, zone).date()
    for steps in range(_MAX_STEPS_AHEAD + 1):
        try:
            candidate = epoch_seconds_on(_complete_date(given, today, steps))
        except ValueError:  # that month or year has no such day
            continue
        if candidate >= int(now):
            return candidate
    raise ValueError("there is no such date")


def _time_zone(sign: str | None, given: dict[str, int]) -> timezone | None:
    """Return the timestamp's zone, or None for local time."""
    if not sign:
        return None
    offset = timedelta(hours=given["zone_hours"], minutes=given["zone_minutes"])
    if sign == "-":
        return timezone(-offset)
    return timezone(offset)


def _complete_date(given: dict[str, int], today: date, steps: int) -> date:
    """Fill in a partial date from today's, and go `steps` ahead in the smallest unit that was left out."""
    if "year" in given:
        century = today.year // 100 + steps
        return date(century * 100 + given["year"], given["month"], given["day"])
    if "month" in given:
        return date(today.year + steps, given["month"], given["day"])
    if "day" in given:
        years_ahead, months_after_january = divmod(today.month - 1 + steps, 12)
        return date(today.year + years_ahead, months_after_january + 1, given["day"])
    return today + timedelta(days=steps)
