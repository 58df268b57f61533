"""Runs the manual's examples. `python tests/manual.py PAGE...` also redraws those pages' pictures.

A block whose first line is `# name.ending` is written to that file. Other `python` blocks run in
one namespace, and must print what a `text` block right after them shows. In `sh` blocks, the
`windvane` commands run. A block after `<!-- not run: why -->` is only parsed. A picture
`pictures/NAME` that a page shows is the file NAME that its examples write.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import typer
from studies import windvane

from windvane.cli import app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(?:<!-- not run: ([^\n]+) -->\n)?```(\w+)\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.DOTALL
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


def run_examples(page, with_pymdp=False):
    """Run a page in the current folder, which must be on the path."""
    names = {}
    for why_not, language, code, shown in BLOCK.findall(page.read_text(encoding="utf-8")):
        only_parse = why_not and not (with_pymdp and why_not.startswith("it needs pymdp"))
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "sh":
            run_commands(code, only_parse)
        elif language == "python":
            program = compile(code, page.name, "exec")
            if not only_parse:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(program, names)
                found = printed.getvalue()
                assert not shown or found.split() == shown.split(), f"{code}\nprinted\n{found}"


def redraw(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.insert(0, folder)
        run_examples(page, with_pymdp=True)
        for name in re.findall(r"\]\(pictures/([^)]+)\)", page.read_text(encoding="utf-8")):
            shutil.copy(name, ROOT / "docs/pictures" / name)


if __name__ == "__main__":
    for page in sys.argv[1:]:
        redraw(Path(page).resolve())
