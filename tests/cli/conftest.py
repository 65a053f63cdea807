import json

import pytest

from likelihoods.cli import main


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, exactly as given, and return the path."""

    def save(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def report(capsys):
    """What a command prints when it succeeds."""

    def run(command, path, options=""):
        assert main([command, str(path), *options.split()]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def record(report):
    """What a command prints with --json, which must be strict JSON."""

    def run(command, path, options=""):
        return json.loads(report(command, path, f"{options} --json"), parse_constant=pytest.fail)

    return run


@pytest.fixture
def refusal(capsys):
    """The one line that a command prints when it refuses its input."""

    def run(command, path, options=""):
        assert main([command, str(path), *options.split()]) == 2
        printed = capsys.readouterr()
        assert printed.out == ""
        (message,) = printed.err.splitlines()
        return message

    return run
