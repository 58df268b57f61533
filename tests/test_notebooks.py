"""What models, agents and plans show in a notebook, read back from the HTML and the figures."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import windvane as wv

HOSTILE = "<script>$x^$"


def rows(html):
    cells = (re.findall(r"<t[hd][^>]*>(.*?)</t", row) for row in html.split("<tr")[1:])
    return [" ".join(filter(None, row)) for row in cells]


def texts(labels):
    return [label.get_text() for label in labels]


def lamp():
    return wv.Model.from_labels(
        states={"room": ["hall", "den"], "bulb": ["good", HOSTILE]},
        actions={"room": ["hall", "den"]},
        outcomes={"light": ["dark", "lit"]},
        A={
            "light": lambda room, bulb: (
                {"lit": 0.8, "dark": 0.2} if (room, bulb) == ("den", "good") else "dark"
            )
        },
        B={"room": "action"},
        C={"light": {"lit": 3}},
        D={"room": "hall"},
    )


def stepped(**options):
    agent = wv.Agent(lamp().learning("A", 10), wv.planning.Policies(2), **options)
    agent.observe(["dark"])
    agent.act(["den"])
    agent.observe(["lit"])
    return agent


def test_a_model_shows_its_tables_by_label():
    html = lamp()._repr_html_()
    assert "<script" not in html
    assert "P(light | room, bulb)" in html
    assert {"lit 0 0 0.8 0", "action hall den", "den 0 0 1 1", "0 3"} <= set(rows(html))


def test_a_models_figure_has_a_panel_for_each_table_and_action():
    figure = lamp().plot("A", "B.room", "C")
    panels = {axes.get_title(): axes for axes in figure.axes}
    assert_allclose(panels["A.light"].images[0].get_array(), lamp().A[0].reshape(2, 4))
    assert texts(panels["A.light"].get_xticklabels())[2:] == ["den, good", f"den, {HOSTILE}"]
    assert_allclose(panels["B.room, action den"].images[0].get_array(), [[0, 0], [1, 1]])
    assert [bar.get_width() for bar in panels["C.light"].patches] == [0, 3]
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(wv.Error, match="Did you mean 'room'"):
        lamp().plot("B.rooms")


def test_a_large_model_is_shown_in_part_and_says_so():
    identity = sparse.eye_array(50_000, format="coo")
    model = wv.Model([identity], [identity])
    assert len(html := model._repr_html_()) < 100_000
    assert "24 of 50,000 rows" in html
    assert np.array_equal(model.plot("A").axes[0].images[0].get_array(), np.eye(400))


def test_an_agent_shows_its_beliefs_and_counts():
    agent = stepped(memory={"A": wv.memory.Accumulate(every="choice")})
    assert {"room den (100.0%)", "bulb good (100.0%)", "lit 0 0 9 0"} <= set(
        rows(agent._repr_html_())
    )
    untold = wv.Agent(lamp().learning("A"), memory={"A": wv.memory.Truth()})
    assert "Truth" in untold._repr_html_()  # which could not be stepped


@pytest.mark.parametrize("scheme", [wv.inference.Exact(), wv.inference.MeanField()])
def test_beliefs_are_plotted_as_they_were_held_or_in_hindsight(scheme):
    agent = stepped(inference=scheme)
    for hindsight, first in (False, 0.5), (True, 1.0):
        _, bulb, events, _ = agent.plot(hindsight=hindsight).axes
        assert_allclose(bulb.images[0].get_array()[0], [first, 1], atol=1e-9)
    assert texts(bulb.get_yticklabels()) == ["good", HOSTILE]
    assert texts(events.texts) == ["dark", "lit", "den"]
    agent.end_trial()
    with pytest.raises(wv.Error, match="before end_trial"):
        agent.plot()


def test_a_plan_shows_its_terms_by_policy():
    plan = stepped().plan()
    assert rows(plan._repr_html_())[1].startswith("3 den, den 0.841 -4.8 4.8 0 0")
    terms, chances = plan.plot(2).axes
    assert texts(terms.get_yticklabels()) == ["den, den", "hall, den"]
    assert_allclose([bar.get_width() for bar in terms.patches[:2]], plan.utility[[3, 1]])
    assert_allclose([bar.get_width() for bar in chances.patches], plan.probabilities[[3, 1]])
