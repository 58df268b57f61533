"""Reports: their figures, their text, and the viewer in a real browser."""

import csv
import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.colors import to_hex
from studies import GRID, windvane, written

import windvane as wv
from windvane.report import behaviour_figures

HOSTILE = "</script><script>document.title='ran'</script>"
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
)
# Works the viewer's controls as a reader would, and writes down what it then shows.
READER = """<script>
const part = (name) => document.getElementById("viewer-" + name), seen = {};
const look = () => Object.fromEntries(
  ["now", "seen", "beliefs", "actions", "counts"].map((name) => [name, part(name).innerText]));
const picture = part("map").toDataURL();
part("condition").selectedIndex = 1;
part("condition").dispatchEvent(new Event("change"));
part("time").value = 27;
part("time").dispatchEvent(new Event("input"));
Object.assign(seen, {scrubbed: look(), redrawn: part("map").toDataURL() !== picture});
part("play").click();
setTimeout(() => {
  Object.assign(seen, {played: look(), title: document.title, name: part("condition").value});
  document.body.replaceChildren(JSON.stringify(seen));
}, 700);
</script>"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    text = GRID.replace("rolling =", f'"{HOSTILE} $x_$" =').replace("standard", "=1+1")
    wv.study.run(written(folder, text.replace("\n=1+1 =", '\n"=1+1" =')), folder / "out")
    return folder / "out"


def test_labels_stay_text_in_the_page_and_the_spreadsheet(out):
    page = (out / "report.html").read_text()
    assert HOSTILE not in page
    assert HOSTILE in html.unescape(page)
    with (out / "summary.csv").open() as file:
        assert next(csv.DictReader(file))["memory"] == "'=1+1"
    assert pd.read_parquet(out / "trials.parquet").memory[0] == "=1+1"


def test_the_page_needs_nothing_else(out):
    sources = re.findall(r'(?:src|href)="(.{5})', (out / "report.html").read_text())
    assert set(sources) == {"data:", "#sect"}


def test_a_report_is_redrawn_from_saved_results_with_its_figures(out):
    page = (out / "report.html").read_text()
    (out / "report.html").unlink()
    assert windvane("report", out, "--figures", "pdf").exit_code == 0
    assert (out / "report.html").read_text() == page
    figures = wv.report.figures(out)
    assert list(figures) == ["means", "curves", "steps", "visits"]
    assert all((out / f"figures/{name}.pdf").read_bytes()[:4] == b"%PDF" for name in figures)
    drawn = figures["means"].axes[0].lines[0].get_xdata()
    assert list(drawn) == pytest.approx(list(pd.read_csv(out / "summary.csv").arrived))


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_the_viewer_shows_what_the_agent_thought(out, tmp_path):
    page = written(tmp_path, (out / "report.html").read_text() + READER, "page.html")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--virtual-time-budget=2000", f"--user-data-dir={tmp_path / 'profile'}"]
    if os.name == "posix" and os.geteuid() == 0:  # Chromium will not run as root otherwise
        flags.append("--no-sandbox")
    dom = subprocess.run([BROWSER, *flags, page.as_uri()], capture_output=True, text=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom)[1]))
    world = wv.worlds.WindyGrid("..G\n.#.\nS..", period=4)
    agent = wv.Agent(world.model(), wv.planning.Policies(3), {"B": wv.memory.Window(2)})
    record, shown = wv.simulate(agent, world, 12, record=True).record, seen["scrubbed"]
    cell = agent.model.factors[0].labels[record.states[0, 5, 2, 0]]
    assert (shown["now"], seen["played"]["now"]) == ("trial 5, step 2", "trial 5, step 4")
    assert cell in shown["seen"]
    assert cell in shown["beliefs"]
    utilities = [float(row.split("\t")[3]) for row in shown["actions"].strip().split("\n")[1:]]
    assert utilities == pytest.approx(record.action_terms["utility"][0, 5, 2], abs=0.006)
    assert f"darkest is {record.counts['B'][0][0, 5, 0].max():g}" in shown["counts"]
    assert seen["redrawn"]
    assert seen["title"] == "A small grid"
    assert HOSTILE in seen["name"]


def test_models_and_runs_display_in_a_notebook():
    model = wv.Model.from_labels({"<b>": ["x", "y"]}, {"<i>": ["x", "y"]}, {"<i>": "<b>"}, moves=1)
    assert "A.&lt;i&gt;" in model._repr_html_()
    world = wv.worlds.WindyGrid()
    assert (
        "2 episodes of 3 trials" in wv.simulate(wv.Agent(world.model()), world, 3, 2)._repr_html_()
    )


def test_no_model_is_drawn_in_the_participants_colour():
    models = [None, *(f"model {number}" for number in range(16))]
    table = pd.DataFrame({"model": models, "condition": "1", "value": 0.5, "measure": "reward"})
    table = pd.concat([table, table.assign(condition="2")])
    handles, labels = behaviour_figures.beside_people(table).axes[0].get_legend_handles_labels()
    drawn = dict(zip(labels, handles, strict=True))
    people = to_hex(drawn.pop("participants")[0].get_color())
    assert len(drawn) == 16
    assert people not in {to_hex(line.get_color()) for line in drawn.values()}
