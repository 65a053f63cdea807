"""Sphinx's settings. The pages stay plain Markdown, so the navigation and the reference are added as they are read."""

import inspect
import re
import sys
from pathlib import Path

from sphinx.util.logging import getLogger

sys.path.insert(0, str(Path(__file__).parents[1]))

import likelihoods

project = html_title = "likelihoods"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"


def with_navigation(index):
    """Make a group in the sidebar from each section whose table rows start with links to pages."""
    for section in index.split("\n## ")[1:]:
        caption = section.splitlines()[0]
        if pages := re.findall(r"^\| \[(.+?)\]\(([\w-]+)\.md\)", section, re.MULTILINE):
            entries = "\n".join(f"{title} <{page}>" for title, page in pages)
            index += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"
    return index


def with_reference(page):
    """Replace each `<!-- api: subpackage ... -->` by the docstrings of the public names that those define."""
    unlisted = {name: getattr(likelihoods, name) for name in likelihoods.__all__}

    def docstrings(comment):
        names = [name for name, member in unlisted.items() if member.__module__.split(".")[1] in comment[1].split()]
        members = {name: unlisted.pop(name) for name in names}
        functions = [f".. autofunction:: likelihoods.{name}" for name in names if not inspect.isclass(members[name])]
        classes = [describe_class(name) for name in names if inspect.isclass(members[name])]
        return "```{eval-rst}\n" + "\n\n".join(functions + classes) + "\n```"

    page = re.sub(r"<!-- api: (.+) -->", docstrings, page)
    for name, member in unlisted.items():
        getLogger(__name__).warning("no topic in api.md takes %s: add the subpackage of %s", name, member.__module__)
    return page


def describe_class(name):
    options = [":members:", ":undoc-members:", ":inherited-members: BaseException, int, tuple, Model"]
    return "\n   ".join([f".. autoclass:: likelihoods.{name}()", *options])


def complete_page(app, name, source):
    if complete := {"index": with_navigation, "api": with_reference}.get(name):
        source[0] = complete(source[0])


def keep_bars(app, kind, name, member, options, lines):
    """In a docstring, |x| is an absolute value, where reStructuredText would see a substitution."""
    lines[:] = [re.sub(r"(?<!\S)\|(?=\S)", r"\\|", line) for line in lines]


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-process-docstring", keep_bars)
