"""Small studies, and a way to run the command line in this process."""

from typer.testing import CliRunner

from windvane.cli import app

GRID = '''\
title = "A small grid"
trials = 12
episodes = 4

[world]
kind = "windy-grid"
map = """
..G
.#.
S..
"""
period = 4

[agent]
planner = { kind = "policies", horizon = 3 }

[variants.memory]
standard = { memory.B = "accumulate" }
rolling = { memory.B = "window" }

[sweep]
memory.B.size = [2, 8]

[baseline]
memory = "standard"
'''


def windvane(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def written(folder, text=GRID, name="study.toml"):
    (folder / name).write_bytes(text.encode())
    return folder / name
