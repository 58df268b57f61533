"""Warns, and so fails a strict build, if the site lacks a public name or needs another host."""

import re

from sphinx.util import logging

FETCHED = re.compile(
    r"""(?:\bsrc=|<link\b[^>]*\bhref=|url\(|@import\s)["']?((?:https?:)?//[^"')]+)"""
)
warn = logging.getLogger(__name__).warning


def check_names(app):
    entries = app.env.domains["py"].objects
    commands = (app.srcdir / "api/commands.md").read_text(encoding="utf-8")
    for line in (app.srcdir.parent / "tests/surface.txt").read_text().splitlines():
        if line.startswith("$"):
            text = commands.partition(f"## windvane {line.split()[2]}\n")[2].partition("\n## ")[0]
            if not text or any(f"`{option}" not in text for option in re.findall(r"--\S+", line)):
                warn(f"The reference lacks some of: {line}")
            continue
        name = line.partition("(")[0]
        name = re.sub("[<>]", "", name) if name.startswith("<") else f"windvane.{name}"
        if name not in entries:
            warn(f"The reference lacks {name}. Add it to Attributes, or to public_names.py.")


def check_hosts(app):
    for path in [*app.outdir.rglob("*.html"), *app.outdir.rglob("*.css")]:
        for address in FETCHED.findall(path.read_text(encoding="utf-8")):
            warn(f"{path.name} fetches {address}")


def check(app, failure):
    if failure is None:
        check_names(app)
        check_hosts(app)


def setup(app):
    app.connect("build-finished", check)
