"""The manual's snippets and the examples run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def snippets(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if snippets(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_in_order(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(compile(snippets(page), page.name, "exec"), {})
    assert "nan" not in capsys.readouterr().out.split()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_examples_run(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out.split()
    assert printed
    assert "nan" not in printed
