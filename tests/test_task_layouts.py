"""The tasks that are declared in files, and their standard models, against plain loops."""

import numpy as np
import pandas as pd
import pytest
import task_loops

import windvane as wv
from windvane.experiment.roles import OTHER_TASKS
from windvane.fit.tasks import TASKS, chosen_models

TRIALS = 60
BINARY, TENTHS = [0, 1], [0.1, 0.3, 0.5, 0.8]
# For each task, the values that its columns may have, and its models.
CASES = {
    "discounting": (
        {
            "delay_later": [6, 28, 170],
            "amount_later": [12.5, 20, 40],
            "delay_sooner": [0, 2],
            "amount_sooner": [10],
            "choice": BINARY,
        },
        "hyperbolic-discounting exponential-discounting constant-sensitivity",
    ),
    "mixed-gambles": (
        {"gain": [2, 5, 9], "loss": [0, -3, -6.75], "cert": [-2, 0, 3], "gamble": BINARY},
        "prospect no-loss-aversion no-risk-aversion",
    ),
    "described-gambles": (
        {
            "opt1hprob": TENTHS,
            "opt2hprob": [*TENTHS, 1],
            "opt1hval": [-2, 0, 9],
            "opt1lval": [-8, -3],
            "opt2hval": [4, 7],
            "opt2lval": [-5, 0, 2],
            "choice": [1, 2],
        },
        "probability-weighting",
    ),
    "ambiguity": (
        {
            "prob": [0.25, 0.5],
            "ambig": [0, 0.25, 0.75],
            "reward_var": [5, 9, 30],
            "reward_fix": [5],
            "outcome": [0, 5, 9],
            "choice": BINARY,
        },
        "ambiguity-linear ambiguity-power",
    ),
    "peer-influence": (
        {
            "condition": range(4),
            "p_gamble": TENTHS,
            "risky_Lpayoff": [0.9, 1.3],
            "risky_Hpayoff": [38, 50],
            "safe_Lpayoff": [18, 20],
            "safe_Hpayoff": [21, 25.5],
            "choice": BINARY,
        },
        "conferred-utility no-influence",
    ),
    "happiness": (
        {
            "cert": [40, 75],
            "gain": [60, 190],
            "loss": [50, 120],
            "type": [-1, 0, 1],
            "gamble": BINARY,
            "happy": range(-2, 3),
            "RT_happy": [700, 900],
        },
        "happiness",
    ),
    "detection": ({"stimulus": BINARY, "response": BINARY}, "signal-detection"),
    "ultimatum": ({"offer": range(1, 14), "accept": BINARY}, "norm-delta norm-bayes"),
    "choice-times": ({"RT": np.linspace(0.1, 2, 50), "choice": [1, 2]}, "diffusion"),
    "selection": (
        {"type": [12, 21, 34, 56, 16], "choice": BINARY, "reward": BINARY},
        "delta-rule two-rates",
    ),
    "selection-times": (
        {
            "cond": [1, 2, 3],
            "prob": [0.8],
            "choice": [1, 2],
            "RT": np.linspace(0.1, 3, 50),
            "feedback": BINARY,
        },
        "delta-diffusion two-rates-diffusion",
    ),
    "gain-loss-bandit": (
        {"gain": BINARY, "loss": [0, -1], "choice": range(1, 5)},
        "gains-and-losses gains-and-losses-decay",
    ),
    "balloons": (
        {"pumps": range(1, 30), "explosion": BINARY},
        "balloon-target balloon-mean-variance",
    ),
    "cambridge-gambling": (
        {
            "gamble_type": BINARY,
            "percentage_staked": [5, 25, 50, 75, 95],
            "assessment_stage": [0, 1, 1],
            "trial_initial_points": [8, 100, 950],
            "red_chosen": BINARY,
            "n_red_boxes": range(1, 10),
        },
        "colour-and-bet",
    ),
    "card-sorting": (
        {"color": [1, 2], "form": [2, 3], "number": [3, 4], "choice": range(1, 5)},
        "attention-shifting",
    ),
    "aversive-learning": (
        {
            "choice": [1, 2],
            "outcome": BINARY,
            "bluePunish": range(1, 100),
            "orangePunish": range(1, 100),
        },
        "expected-magnitude",
    ),
    "prediction": ({"u": [0, 1, 1], "y": BINARY}, "hgf2 hgf3"),
    "bandit": ({"choice": [1, 2], "outcome": [-1, 1]}, "delta-rule"),
    "reversal": (
        {"choice": [1, 2], "outcome": [-1, 1]},
        "two-rates experience-weighted fictitious",
    ),
    "gambling": ({"choice": range(1, 5), "loss": [0, 0, -50, -250]}, "pvl-decay vpp"),
}
# Columns that follow from the others.
IMPLIED = {
    "happiness": {
        "outcome": lambda t: np.where(
            t.gamble, np.where(t.index % 2, t.gain, -t.loss), t.type * t.cert
        )
    },
    "selection-times": {"iter": lambda t: t.groupby("cond").cumcount() + 1},
    "card-sorting": {
        "outcome": lambda t: 1 * (t.choice == np.where(t.index < 30, t.color, t.form))
    },
    "gambling": {"gain": lambda t: np.where(t.choice < 3, 100, 50)},
}


def table_of(task, trials=TRIALS):
    random = np.random.default_rng(5)
    columns = {name: random.choice(values, trials) for name, values in CASES[task][0].items()}
    return pd.DataFrame({"subjID": 1, **columns}).assign(**IMPLIED.get(task, {}))


def log_likelihoods(table, task, name, x, **options):
    data = wv.fit.read(table, task, **options)
    model = chosen_models(name, data)[name]
    x = model._space.x_of_z(model._space.prior.draw(x, 0)) if isinstance(x, int) else x
    return model, x, model.likelihood(data["1"])(x).sum(axis=(1, 2))


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task, case in CASES.items() for name in case[1].split()]
)
def test_a_model_is_its_papers_equations(task, name):
    table = table_of(task)
    model, points, found = log_likelihoods(table, task, name, 8)
    loop, rows = getattr(task_loops, name.replace("-", "_")), list(table.itertuples())
    with np.errstate(divide="ignore"):
        expected = np.array([
            np.log([*loop(rows, **dict(zip(model.parameters, x, strict=True)))]).sum()
            for x in points.tolist()
        ])  # fmt: skip
    usable = np.isfinite(expected)  # a plain probability underflows far from the data
    assert usable.sum() >= 4
    np.testing.assert_allclose(found[usable], expected[usable], rtol=1e-6)


@pytest.mark.parametrize("task", [t for t in CASES if t not in ("bandit", "reversal", "gambling")])
def test_a_task_fits_its_models_by_default(task):
    usual = chosen_models(None, wv.fit.read(table_of(task), task))
    assert set(CASES[task][1].split()) <= set(usual)


@pytest.mark.parametrize(
    ("task", "column", "value", "message"),
    [
        ("ambiguity", "prob", 50, "from 0 to 1"),
        ("ambiguity", "choice", 2, "not among the codes"),
        ("described-gambles", "opt1hprob", 80, "from 0 to 1"),
        ("peer-influence", "p_gamble", 80, "from 0 to 1"),
        ("peer-influence", "condition", 4, "from -1 to 1"),
        ("peer-influence", "condition", None, "blank"),
        ("balloons", "pumps", 10**9, "from 0 to 10000"),
        ("balloons", "explosion", 2, "not among the codes"),
        ("cambridge-gambling", "percentage_staked", 10, "not among the codes"),
        ("cambridge-gambling", "n_red_boxes", 10, "from 1 to 9"),
        ("detection", "stimulus", 2, "from 0 to 1"),
        ("aversive-learning", "outcome", -1, "from 0 to 1"),
        ("card-sorting", "form", 0, "from 1"),
        ("discounting", "delay_later", -3, "at least 0"),
    ],
)
def test_a_cell_that_a_model_would_misread_is_refused(task, column, value, message):
    table = table_of(task).astype({column: float})
    table.loc[7, column] = value
    with pytest.raises(wv.Error, match=message):
        log_likelihoods(table, task, CASES[task][1].split()[0], 8)


def test_sure_losses_without_their_sign_are_refused_with_a_remedy():
    signed = table_of("mixed-gambles").assign(gain=lambda t: np.where(t.cert < 0, 0, t.gain))
    unsigned, remedy = signed.assign(cert=signed.cert.abs()), "-cert if gain==0 else cert"
    with pytest.raises(wv.Error, match=remedy):
        log_likelihoods(unsigned, "mixed-gambles", "prospect", 2)
    mended = log_likelihoods(unsigned, "mixed-gambles", "prospect", 2, derive={"cert": remedy})
    assert mended[2] == pytest.approx(log_likelihoods(signed, "mixed-gambles", "prospect", 2)[2])


@pytest.mark.parametrize("layout", OTHER_TASKS, ids=lambda layout: layout.task)
def test_a_refusal_names_a_task_that_reads_the_table(layout):
    assert layout.task in TASKS
    with pytest.raises(wv.Error, match=f"--task {layout.task} "):
        wv.fit.read(table_of(layout.task), "bandit")
