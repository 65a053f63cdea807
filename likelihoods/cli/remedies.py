"""The library's errors, with their remedies in the command line's words."""

import re
from collections.abc import Callable

REMEDIES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"use `restricted_mean\(tau\)`.*`": "use --restricted-mean, or --leftover last",
    r"use a \w+ of at most that.*": "use a time of at most that",
    r"`(?:data\.)?given_survival_past\((.*)\)`": r"--given-survival-past \1",
    r"make the data with `competing_risks`": "name the column of causes with --cause, in a command that takes it",
    r"`survival_at\(t\)` or a `quantile`": "--survival or a --quantile",
    r"`maximize` still takes constraints.*": "`likelihoods fit` still gives the estimate",
    r"el_profile (does not take interval-censored data).*": r"this plot \1: leave out --plot",
    r"use `maximize\(data\)`.*": "ask for another quantity, such as --survival, or use `likelihoods fit`",
    r"use `aalen_johansen`.*": "ask for --incidence, or give one cause as the event with --event",
    r'give `support="anywhere"` if it is bounded, or the times.*`support=`': "ask for --restricted-mean",
    r"give the times that may have mass as `support=`": "ask about a time at which somebody is at risk",
    r"`event=None`": "--all-events",
    r'`(\w+)=(?:"(\w+)")?`': lambda match: f"--{match[1].replace('_', '-')} {match[2] or ''}".strip(),
    r'form="(\w+)"': r"--form \1",
}


def message(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error)
    for in_python, at_command_line in REMEDIES.items():
        text = re.sub(in_python, at_command_line, text)
    return ": ".join([*getattr(error, "__notes__", []), text])
