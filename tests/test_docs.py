"""The manual's examples, run page by page in an empty folder, and its links."""

import re
import sys

import pytest
from manual import ROOT, run_examples

import windvane as wv
from windvane._kinds import kinds
from windvane._settings import Settings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.filterwarnings("ignore:The struct has d_0", "ignore:omega reversed its meaning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    run_examples(page)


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
