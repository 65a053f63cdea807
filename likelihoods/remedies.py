"""Error messages that say what to do both in Python and at the command line."""

from typing import Self


class Message(str):
    """Text for Python that also holds its wording for the command line. Join with `worded`: an f-string drops it."""

    command_line: str

    @classmethod
    def of(cls, in_python: str, at_command_line: str) -> Self:
        message = cls(in_python)
        message.command_line = at_command_line
        return message


def worded(*parts: str) -> Message:
    """`parts` end to end, in both wordings."""
    return Message.of("".join(parts), "".join(getattr(part, "command_line", part) for part in parts))


def option(name: str, value: str = "") -> Message:
    """A keyword argument, and the flag of the same name."""
    return Message.of(f'`{name}="{value}"`' if value else f"`{name}=`", f"--{name.replace('_', '-')} {value}".strip())


def survival_past(time: str) -> Message:
    """The remedy for a risk set that is empty at some time."""
    return Message.of(f"`data.given_survival_past({time})`", f"--given-survival-past {time}")
