"""The manual's examples, run page by page in an empty folder.

A block whose first line is `# name.ending` is written to that file. Other `python` blocks run in
one namespace, and must print what a `text` block right after them shows. In `sh` blocks, the
`windvane` commands run. A block after `<!-- not run: why -->` is only parsed.
"""

import re
import shlex
import sys
from pathlib import Path

import pytest
import typer
from studies import windvane

import windvane as wv
from windvane._kinds import kinds
from windvane._settings import Settings
from windvane.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(<!-- not run: [^\n]+ -->\n)?```(\w+)\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.DOTALL
)
COMMANDS = typer.main.get_command(app).commands


def run_commands(code, only_parse):
    for line in code.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "windvane" and only_parse:
            COMMANDS[words[0]].make_context(words[0], words[1:])
        elif program == "windvane":
            result = windvane(*words)
            assert result.exit_code == 0, result.stderr


@pytest.mark.filterwarnings("ignore:The struct has d_0", "ignore:omega reversed its meaning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    names = {}
    for only_parse, language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "sh":
            run_commands(code, only_parse)
        elif language == "python":
            program = compile(code, page.name, "exec")
            if not only_parse:
                capsys.readouterr()
                exec(program, names)
                assert not shown or capsys.readouterr().out.split() == shown.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_kind_is_as_the_reference_says():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for kind, built in kinds(Settings, wv.pymdp, wv.spm).items():
        usual = re.sub(r"(?<=.)(?=[A-Z][a-z])", "-", built.__name__).lower()
        assert kind == usual or f".{built.__name__}` | `{kind}` |" in reference
