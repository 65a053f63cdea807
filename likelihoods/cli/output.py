"""Results as text and as JSON."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]

FORM_NAMES = {"f": "F-form", "poisson": "Poisson", "binomial": "binomial"}


def as_json(record: Record) -> str:
    return json.dumps(_finite(record), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def plain(number: float) -> str:
    """A time or a count as a person would write it."""
    return f"{number:.10g}"


def heading(group: Record) -> str:
    counts = f"{_count(group['subjects'], 'subject')}, {_count(group['events'], 'event')}"
    return f"{_title(group['group'])}: {counts}, followed to time {plain(group['last_time'])}"


def _title(label: str | None) -> str:
    if label is None:
        return "All rows"
    # Line breaks and escape codes in a label must not act on the terminal.
    return f"Group {label if label.isprintable() else repr(label)}"


def _count(number: float, noun: str) -> str:
    return f"{plain(number)} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """An indented table, with names on the left and numbers aligned to the right."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  " + "   ".join([name.ljust(name_width), *map(str.rjust, values, widths)]) for name, *values in rows
    )
