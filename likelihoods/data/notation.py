"""The plus notation of textbooks and trial reports."""

import re

from likelihoods.data.columns import RowError
from likelihoods.data.observations import CensoredData, censored

_ITEM = re.compile(r"(?P<time>[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)(?P<plus>\+)?")


def parse(text: str) -> CensoredData:
    """Read times separated by commas, semicolons or white space. A `+` marks a censored time.

    >>> parse("3+, 6, 2.2, 8+, 12")
    CensoredData(rows=5, events=3)
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be a string such as '3+, 6, 2.2', not a {type(text).__name__}")
    if re.search(r"\d,\d", text) and re.search(r"\d\+?(;|,?[ \t])\s*[-.\d]", text):
        raise ValueError(
            "text has commas inside numbers as well as other separators, which is ambiguous: "
            "write decimals with a point, and no thousands separators"
        )
    # "6 +" is "6+", but "6 +7" is left to mean two times.
    text = re.sub(r"[ \t]+\+(?![\d.])", "+", text).strip().rstrip(",;")
    time, event = [], []
    for row, item in enumerate(re.split(r"\s*[,;]\s*|\s+", text) if text else []):
        if not (match := _ITEM.fullmatch(item)):
            problem = f"is {item!r}" if item else "is missing"
            raise RowError("time", row, problem, "write a number, followed by + if it is censored")
        time.append(float(match["time"]))
        event.append(not match["plus"])
    return censored(time, event)
