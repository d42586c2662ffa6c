"""DRMAA's partial timestamps."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

FORM = "[[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]"
_TIMESTAMP = r"""(?:(?:(?:(?P<century>[0-9]{2})?(?P<year>[0-9]{2})/)?(?P<month>[0-9]{1,2})/)?(?P<day>[0-9]{1,2})\s+)?
    (?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-5][0-9]|6[01]))?
    (?:\s*(?P<sign>[-+])(?P<zone_hours>[0-9]{1,2}):(?P<zone_minutes>[0-5][0-9]))?"""


def read_timestamp(text: str, now: float) -> float:
    """The first matching time from `now` on; a full date stands even if it has passed. Raises ValueError."""
    if not (found := re.fullmatch(_TIMESTAMP, text.strip(), re.VERBOSE)):
        raise ValueError(f"expected {FORM}")
    given = {name: int(value) for name, value in found.groupdict().items() if value and name != "sign"}
    zone = None
    if found["sign"]:
        zone = timezone(int(found["sign"] + "1") * timedelta(hours=given["zone_hours"], minutes=given["zone_minutes"]))
    clock = time(given["hour"], given["minute"], tzinfo=zone)
    today = datetime.fromtimestamp(now, zone).date()

    def on(day: date) -> float:
        return datetime.combine(day, clock).timestamp() + given.get("second", 0)

    if "century" in given:
        return on(date(given["century"] * 100 + given["year"], given["month"], given["day"]))
    for steps in range(9):  # 29 February can be eight years off
        with suppress(ValueError):
            if (epoch := on(_later_day(today, given, steps))) >= int(now):
                return epoch
    raise ValueError("there is no such date")


def _later_day(today: date, given: dict[str, int], steps: int) -> date:
    """The given day, `steps` ahead in the smallest unit that was left out."""
    if "year" in given:
        return date((today.year // 100 + steps) * 100 + given["year"], given["month"], given["day"])
    if "month" in given:
        return date(today.year + steps, given["month"], given["day"])
    if "day" in given:
        years, month = divmod(today.month - 1 + steps, 12)
        return date(today.year + years, month + 1, given["day"])
    return today + timedelta(days=steps)
