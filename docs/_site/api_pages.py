"""Writes the reference into `docs/api`, from docstrings and from the commands' help.

A docstring is Markdown, in which an indented block is an equation or code. It may have the sections
`Args:`, `Attributes:` and `Returns:`, and an entry there may cover several names, as `low, high:`.
"""

import inspect
import re
import textwrap

import typer
from public_names import PAGES, RETURNED, expand, find, members

from windvane.cli import app as command_line
from windvane.memory.base import LearningRule

SECTION = re.compile(r"^(Args|Attributes|Returns):\n((?: {4}.*\n?)+)", re.MULTILINE)
ENTRY = re.compile(r"^(\S[^:\n]*):\s(.*(?:\n +.*)*)", re.MULTILINE)


def directive(name, argument, body):
    fence = "`" * max([3, *(len(inner) + 1 for inner in re.findall("```+", body))])
    return f"{fence}{{{name}}} {argument}\n\n{body}".rstrip() + f"\n{fence}\n\n"


def section(found):
    title, body = found[1], textwrap.dedent(found[2])
    if title == "Returns":
        return f"**Returns:** {body}"
    if stray := ENTRY.sub("", body).strip():
        raise ValueError(f"Under {title}, an entry must start with a name and a colon: {stray}")
    entries = [(names.split(", "), " ".join(text.split())) for names, text in ENTRY.findall(body)]
    if title == "Args":
        return "".join(f"`{'`, `'.join(names)}`\n: {text}\n\n" for names, text in entries)
    return "".join(
        directive("py:attribute", name, text if name == names[-1] else "")
        for names, text in entries
        for name in names
    )


def prose(value):
    return SECTION.sub(section, inspect.getdoc(value) or "") + "\n\n"


def arguments(function):
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def class_entry(name, built):
    short = name.rpartition(".")[2]
    if issubclass(built, Exception):
        base = f"It is a `{built.__base__.__name__}`."
        return directive("py:exception", short, prose(built) + base)
    body = prose(built)
    if issubclass(built, LearningRule) and "every" in inspect.signature(built).parameters:
        body += "For `rate` and `every`, see `wv.memory`. "
    if kind := getattr(built, "kind", None):
        body += f'Its `kind` in a study file is `"{kind}"`.'
    body += "\n\n"
    for member, role in members(built):
        value = getattr(built, member)
        signature = member + ("" if role == "property" else arguments(value))
        body += directive(f"py:{role}", signature, prose(value))
    return directive("py:class", short + ("" if name in RETURNED else arguments(built)), body)


def entry(name):
    value = find(name)
    if inspect.ismodule(value):
        rows = [(each, inspect.getdoc(getattr(value, each))) for each in value.__all__]
        table = "".join(
            f"| `{name}.{each}` | {doc.splitlines()[0].rstrip(':,').replace('|', '&#124;')} |\n"
            for each, doc in rows
        )
        text = directive("py:module", f"windvane.{name}", "") + prose(value)
        return text + (f"| Name | In brief |\n|---|---|\n{table}\n" if len(rows) > 3 else "")
    module = "None" if name in RETURNED else f"windvane.{name}".rpartition(".")[0]
    text = directive("py:currentmodule", module, "")
    if inspect.isclass(value):
        return text + class_entry(name, value)
    return text + directive("py:function", name.rpartition(".")[2] + arguments(value), prose(value))


def commands():
    text = "Each takes `--help`. Bad input gets a short message and the exit code 2.\n\n"
    root = typer.main.get_command(command_line)
    for name, command in root.commands.items():
        context = command.make_context(name, [], resilient_parsing=True)
        usage = " ".join(["windvane", name, *command.collect_usage_pieces(context)])
        text += f"## windvane {name}\n\n{command.help}\n\n```\n{usage}\n```\n\n"
        for parameter in command.params:
            if record := parameter.get_help_record(context):
                explained = re.sub(r"([^\w\s])", r"\\\1", record[1])  # help is not Markdown
                text += f"`{record[0]}`\n: {explained}\n\n"
    return text


def texts():
    for title, names in PAGES.items():
        yield title, "".join(map(entry, expand(names)))
    yield "Commands", commands()


def file_name(title):
    return title.lower().replace(" ", "-")


def write_pages(app):
    folder = app.srcdir / "api"
    folder.mkdir(exist_ok=True)
    for old in folder.glob("*.md"):
        old.unlink()
    for title, text in texts():
        (folder / f"{file_name(title)}.md").write_text(f"# Reference: {title}\n\n{text}", "utf-8")


def list_pages(app, page, source):
    if page == "reference":
        names = "\n".join(f"{title} <api/{file_name(title)}>" for title in [*PAGES, "Commands"])
        listing = f"```{{toctree}}\n:titlesonly:\n\n{names}\n```"
        source[0] = source[0].replace("<!-- the site lists its pages here -->", listing)


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("source-read", list_pages)
