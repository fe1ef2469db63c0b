"""The values that one setting may take: a tuple of choices, or a range."""

import difflib
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dctppdc.config.declarations import Value
from dctppdc.config.learners import BUILT_IN
from dctppdc.config.settings import SETTINGS


@dataclass(frozen=True)
class Range:
    """Whole numbers if `low` is an int. Both ends are included."""

    low: float
    high: float
    log: bool = False
    step: float | None = None


Domain = tuple[Value, ...] | Range

_LOG_FACTOR = 8  # numbers that span this factor are compared by their logarithms
_NEAR = 0.2  # the standard deviation of a move to a nearby value, as a share of the range
_DIGITS = 3  # drawn fractions are rounded to this many, or more in a narrow range


def nearest(word: object, valid: Iterable[str]) -> str:
    """The remedy for a misspelt word."""
    valid = list(valid)
    close = difflib.get_close_matches(str(word).lower(), valid, n=1)
    return f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(valid)}."


def parse(name: str, written: Any) -> Domain:
    """A scalar is fixed, a list is a choice, a mapping is a range. Raises ValueError."""
    if isinstance(written, dict):
        return _range(name, written)
    values = written if isinstance(written, list | tuple) else [written]
    if not values:
        raise ValueError("the list is empty; give at least one value.")
    return tuple(dict.fromkeys(single(name, value) for value in values))


def _range(name: str, written: dict[str, Any]) -> Domain:
    keys = ("low", "high", "log", "step")
    for key in written:
        if key not in keys:
            raise ValueError(f"unknown key '{key}'; {nearest(key, keys)}")
    if "low" not in written or "high" not in written:
        raise ValueError("a range needs both low and high, as in {low: 2, high: 20}.")
    low, high = single(name, written["low"]), single(name, written["high"])
    log, step = written.get("log", False), written.get("step")
    if isinstance(low, str | bool) or isinstance(high, str | bool) or _choices(name):
        raise ValueError(f"takes no range; list its values, as in [{low}, {high}].")
    if low > high:
        raise ValueError(f"the range is empty: low {low} is above high {high}.")
    if not isinstance(log, bool):
        raise ValueError(f"log is {log!r}; use true or false.")
    if log and (low <= 0 or step is not None):
        raise ValueError("a log range needs low above 0, and takes no step.")
    if step is not None and not (type(step) in (int, float) and 0 < step < math.inf):
        raise ValueError(f"step is {step!r}; use a positive number.")
    if float in (type(low), type(high), type(step)):
        if name in SETTINGS and SETTINGS[name].kind is int:
            raise ValueError(f"step is {step!r}; use a whole number.")
        low, high = float(low), float(high)
    if step is not None:
        high = round(low + step * math.floor((high - low) / step + 1e-9), 12)
    return (low,) if low == high else Range(low, high, log, step)


def _choices(name: str) -> tuple[Value, ...]:
    return SETTINGS[name].choices if name in SETTINGS else ()


def single(name: str, value: Any) -> Value:
    """One value of a setting, checked and in the setting's type. Raises ValueError."""
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{value!r:.60} is not a finite number, a word, true or false.")
    setting = SETTINGS.get(name)
    if setting is None:
        return value
    if name == "model":
        return _model(str(value))
    if setting.choices:
        words = {str(choice).lower(): choice for choice in setting.choices}
        if str(value).lower() not in words:
            raise ValueError(f"unknown value {value!r}; {nearest(value, words)}")
        return words[str(value).lower()]
    if isinstance(value, str | bool) or (setting.kind is int and value != int(value)):
        raise ValueError(f"{value!r} is not a {'whole ' if setting.kind is int else ''}number.")
    if value < setting.low:
        raise ValueError(f"{value} is too small; use {setting.low:g} or more.")
    if value > setting.high:
        raise ValueError(f"{value} is too large; use {setting.high:g} or less.")
    return setting.kind(value)


def _model(value: str) -> str:
    if value.lower() in BUILT_IN:
        return value.lower()
    module, _, factory = value.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), factory]):
        known = ", ".join(BUILT_IN)
        raise ValueError(f"unknown value {value!r}; use {known} or package.module:factory.")
    return value


def count(domain: Domain) -> float:
    """How many values there are: infinite for a range of fractions with no step."""
    if not isinstance(domain, Range):
        return len(domain)
    if domain.step is None and isinstance(domain.low, float):
        return math.inf
    return round((domain.high - domain.low) / (domain.step or 1)) + 1


def values(domain: Domain) -> Sequence[Value]:
    """All values of a finite domain."""
    if not isinstance(domain, Range):
        return domain
    return [snap(domain, domain.low + i * (domain.step or 1)) for i in range(int(count(domain)))]


def snap(domain: Range, number: float) -> float:
    """The range's own value nearest to `number`."""
    number = min(max(number, domain.low), domain.high)
    if count(domain) == math.inf:
        return float(number)
    step = domain.step or 1
    return round(domain.low + step * round((number - domain.low) / step), 12)


def up_to(domain: Range, most: int) -> Range:
    """The part of a range of whole numbers that is at most `most`."""
    return replace(domain, high=most - (most - domain.low) % (domain.step or 1))


def to_unit(domain: Domain, value: float, fitted: bool = False) -> float:
    """Where a number lies in its domain, from 0 to 1.

    For a model that is `fitted` to results, widely spread numbers always go by their logarithms.
    """
    low, high, log = _span(domain)
    if log or (fitted and 0 < _LOG_FACTOR * low <= high):
        return math.log(value / low) / math.log(high / low)
    return (value - low) / ((high - low) or 1)


def from_unit(domain: Range, unit: float) -> Any:
    """The value nearest to a place from 0 to 1."""
    (low, high, log), unit = _span(domain), min(max(unit, 0), 1)
    number = low * (high / low) ** unit if log else low + unit * (high - low)
    digits = _DIGITS + max(0, round(math.log10((abs(number) or 1) / (high - low))))
    return snap(domain, float(f"{number:.{digits}g}"))


def _span(domain: Domain) -> tuple[float, float, bool]:
    numbers: Any = (domain.low, domain.high) if isinstance(domain, Range) else domain
    low, high = min(numbers), max(numbers)
    return low, high, isinstance(domain, Range) and domain.log


def is_numeric(domain: Domain) -> bool:
    return isinstance(domain, Range) or not any(isinstance(value, str) for value in domain)


def near(domain: Domain, value: Any, draw: random.Random) -> Value:
    """Another value: a close one among numbers, any one among words."""
    if isinstance(domain, Range):
        return from_unit(domain, to_unit(domain, value) + draw.gauss(0, _NEAR))
    if not is_numeric(domain):
        return draw.choice(domain)
    neighbour = sorted(domain).index(value) + draw.choice((-1, 1))
    return sorted(domain)[min(max(neighbour, 0), len(domain) - 1)]


def anywhere(domain: Domain, draw: random.Random) -> Value:
    return from_unit(domain, draw.random()) if isinstance(domain, Range) else draw.choice(domain)


def contains(domain: Domain, value: Any) -> bool:
    if isinstance(domain, Range):
        return isinstance(value, int | float) and snap(domain, value) == value
    return value in domain


def largest(domain: Domain) -> Any:
    return domain.high if isinstance(domain, Range) else max(domain)


def describe(domain: Domain) -> str:
    if not isinstance(domain, Range):
        return ", ".join(map(str, domain))
    how = " (log)" if domain.log else f" in steps of {domain.step:g}" if domain.step else ""
    return f"{domain.low:g} to {domain.high:g}{how}"
