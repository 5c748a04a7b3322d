"""Dates as people write them, as the day, week, month or year that they fall in."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Optional

from allennlp_kd.errors import InputError

PERIODS = ("day", "week", "month", "year")
ORDERS = ("day-first", "month-first")
_IN_NUMBERS = re.compile(r"(\d\d?)[./-] ?(\d\d?)[./-] ?\d\d(\d\d)?\b")
_EXCEL_DAYS, _UNIX_SECONDS, _UNIX_MILLISECONDS = (re.compile(rf"\d{{{n}}}(\.\d+)?") for n in (5, "9,10", "12,13"))
_UNLIKE_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 15)


def _moment(text: str, day_first: bool, default: datetime) -> datetime:
    from dateutil import parser

    if _EXCEL_DAYS.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(float(text))
    if _UNIX_SECONDS.fullmatch(text) or _UNIX_MILLISECONDS.fullmatch(text):
        return datetime(1970, 1, 1) + timedelta(seconds=float(text) / (1 if _UNIX_SECONDS.fullmatch(text) else 1000))
    return parser.parse(text, default=default, dayfirst=day_first, ignoretz=True)


def _name(moment: datetime, period: str) -> str:
    """A week goes by its Monday."""
    day = moment.date() - timedelta(moment.weekday() * (period == "week"))
    return day.isoformat()[: {"month": 7, "year": 4}.get(period)]


def _in_numbers(text: str) -> Optional[tuple[int, int]]:
    """The first two numbers of a date such as 03/04/2020."""
    found = None if text[:4].isdigit() else _IN_NUMBERS.search(text[:16])
    return (int(found[1]), int(found[2])) if found else None


def order_in(places: Mapping[str, str]) -> Optional[str]:
    """Whether days or months come first, if any date shows it. `places` gives each date's file and line."""
    shown: dict[str, str] = {}
    for text in places:
        if (numbers := _in_numbers(text)) and max(numbers) > 12:
            shown.setdefault(ORDERS[numbers[1] > 12], text)
    if len(shown) > 1:
        first, second = (f"{text!r} ({places[text]})" for text in shown.values())
        raise InputError(f"The dates {first} and {second} put day and month in different orders. Write all in one.")
    return next(iter(shown), None)


def period_of(text: str, period: str, order: Optional[str], where: str) -> str:
    """As in 2020-03-02, 2020-03 or 2020. Times stay in the zone that they were written in."""
    numbers = _in_numbers(text)
    if numbers and not order and period != "year" and numbers[0] != numbers[1]:
        raise InputError(
            f"{where}: the date {text!r} could have its day or its month first, and no other date shows which. "
            "Add --dates day-first or --dates month-first."
        )
    try:
        day_first = bool(numbers) and order == "day-first"
        names = {_name(_moment(text, day_first, default), period) for default in _UNLIKE_DEFAULTS}
    except (ValueError, OverflowError):
        raise InputError(
            f"{where}: {text!r:.60} is not a date. Write it as in 2020-03-31, or leave it blank."
        ) from None
    if len(names) > 1:
        raise InputError(
            f"{where}: {text!r:.60} does not tell the {period}. Write it as in 2020-03-31, or group by less."
        )
    return names.pop()
