"""A lab's small table, and a user who does what an error advises."""

import re
import shlex

import pandas as pd
import pytest

import windvane as wv

CHOICES, OUTCOMES = [0, 1, 1, 0, 0, 0, 1, 1] * 2, [1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 1, 0, 0]
TWO = pd.DataFrame(
    {"participant": [*"a" * 8, *"b" * 8], "choice": CHOICES, "outcome": OUTCOMES}, dtype=object
)


def saved(folder, table, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(table if isinstance(table, str) else table.to_csv(index=False), "utf-8")
    return path


def refusal(source, task="reversal", **options):
    with pytest.raises(wv.Error) as caught:
        wv.fit.read(source, task, **options)
    return str(caught.value)


_FLAGS = "column|codes|where|missing|task|restart|outcome-range|unit|join|world"
_OPTION = re.compile(rf"--({_FLAGS}) ('[^']*'|\"[^\"]*\"|[^\s;]+)")


def advised(message, *picks):
    """The arguments of `read` for the options that a message gives, by their positions in it.

    By default, the first for each question is taken.
    """
    found, options = _OPTION.findall(message), {}
    firsts = [each[0] for line in message.splitlines() if (each := _OPTION.findall(line))]
    for flag, text in [found[pick] for pick in picks] or firsts:
        (text,) = shlex.split(text.rstrip(".,"))
        name, _, value = text.partition("=")
        if flag in ("column", "codes", "where"):
            given = options.setdefault("columns" if flag == "column" else flag, {})
            given[name] = value.split(",") if flag == "codes" else value
        elif flag == "outcome-range":
            options["outcome_range"] = text.split(",")
        else:
            options[flag] = float(text) if flag == "unit" else text
    return options


def following(source, *picks, task="reversal", **options):
    advice = advised(refusal(source, task, **options), *picks)
    return wv.fit.read(source, **{"task": task, **options, **advice})


def assert_holds(data, lengths=(8, 8), choices=CHOICES, outcomes=OUTCOMES):
    assert tuple(map(len, data.values())) == lengths
    table = data.table()
    assert (table.choice.tolist(), table.outcome.tolist()) == (choices, outcomes)
