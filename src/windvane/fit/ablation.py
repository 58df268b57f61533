"""What each part of a model is worth: the model is fitted whole, and again without each."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from windvane._files import PathLike
from windvane._results import Results, locked
from windvane._running import Workers
from windvane._settings import FINITE
from windvane.engine.notices import warn
from windvane.errors import Error, match, shown
from windvane.estimate.fitter import Procedure
from windvane.estimate.parameters import Parameter
from windvane.estimate.tables import comparison_table
from windvane.experiment.reading import Data
from windvane.fit.analysis import Analysis, People
from windvane.fit.estimation import Fits, fit_people
from windvane.fit.tasks import chosen_models
from windvane.models.base import ChoiceModel

if TYPE_CHECKING:
    from distributed import Client

Values = Mapping[str, float]
Parts = Mapping[str, Values] | Sequence[str] | str


def ablate(
    data: People,
    model: str | ChoiceModel = "full",
    without: Parts | None = None,
    *,
    method: str = "map",
    starts: int = 20,
    holdout: float = 0.2,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: "Client | None" = None,
) -> pd.DataFrame:
    """Fit a model with each of its parts left out, and say what each is worth.

    Args:
        data: As in `estimate`, as are the other options. `out` also gets `ablation.csv`.
        model: One model: a name, "mine.py:model", a `Candidate` or a `Rival`.
        without: The parts, each with the values that switch it off, as `{"habits": {"habit": 0}}`.
            Or a list, of names among the model's `parts` and of texts such as "alpha=1,decay=0".
            By default the model's `parts` or, if it names none, each parameter that can be 0.

    Returns:
        A row for each part, the most valuable first. `evidence` is how far the log evidence falls
        without it, and `held_out` how far the NLL of the last trials rises, both summed over the
        `participants` whom both models fit, and with standard errors over people. `helped` is the
        share of them whose evidence falls.
    """
    procedure = Procedure(method, starts, holdout, seed)
    return ablate_with(data, model, without, procedure, Workers(threads, client), out, overwrite)


def ablate_with(
    data: People, model: str | ChoiceModel, without: Parts | None, procedure: Procedure,
    workers: Workers, out: PathLike | None, overwrite: bool,
) -> pd.DataFrame:  # fmt: skip
    """The work of `ablate`, for workers that may show their progress."""
    chosen = chosen_models(model, data if isinstance(data, Data) else None)
    if len(chosen) != 1:
        raise Error(f"Leave out the parts of one model at a time, not of {shown(model)}.")
    ((name, whole),) = chosen.items()
    parts = parts_of(whole, without)
    models = {f"{name} without {part}": lacking(whole, values) for part, values in parts.items()}
    analysis = Analysis.of(data, chosen | models, procedure)
    fits = fit_people(analysis, workers, out, overwrite, warn)
    for note in fits.notes:
        warn(note)
    rows = [
        {"part": part, "values": _written(values)} | _worth(fits, name, reduced, procedure.method)
        for (part, values), reduced in zip(parts.items(), models, strict=True)
    ]
    table = pd.DataFrame(rows).sort_values("evidence", ascending=False, ignore_index=True)
    if out is not None:
        with locked((results := Results(out)).path):
            results.save_table("ablation", table, csv=True)
    return table


def parts_of(model: ChoiceModel, given: Parts | None) -> Mapping[str, Values]:
    """The values that switch off each part, from any form of `ablate`'s `without`."""
    if given is None:
        ranges = model.parameters.items()
        usual = model.parts or {n: {n: 0.0} for n, each in ranges if each.low <= 0 <= each.high}
        if not usual:
            name, each = next(iter(ranges))
            raise Error(
                "None of the model's parameters can be 0, so say what to leave out, as in "
                f"--without {name}={each.low:g}"
            )
        return usual
    given = [given] if isinstance(given, str) else given
    if isinstance(given, Mapping):
        if given and all(isinstance(values, Mapping) and values for values in given.values()):
            return given
    elif isinstance(given, Sequence) and given and all(isinstance(text, str) for text in given):
        return dict(_read(model, text) for text in given)
    raise Error(f'without must be something like {{"habits": {{"habit": 0}}}}, not {shown(given)}.')


def _read(model: ChoiceModel, text: str) -> tuple[str, Values]:
    if "=" not in text:
        name = match("part", text, dict.fromkeys([*model.parts, *model.parameters]))
        return name, model.parts.get(name, {name: 0.0})
    pairs = [item.partition("=") for item in text.split(",")]
    try:
        values = {name.strip(): float(value) for name, _, value in pairs}
    except ValueError:
        values = {}
    if len(values) < len(pairs):
        raise Error(f"--without takes NAME=NUMBER, with commas between, each once, not {text!r}.")
    return _written(values), values


def lacking(model: ChoiceModel, values: Values) -> ChoiceModel:
    """The model with some parameters held at values, be they free or fixed now."""
    known = [*model.parameters, *model._links.fixed]
    values = {match("parameter", name, known): FINITE(name, v) for name, v in values.items()}
    for name, value in values.items():
        if (free := model.parameters.get(name)) and not free.low <= value <= free.high:
            raise Error(
                f"{name} is from {free.low:g} to {free.high:g}, so it cannot be held at {value:g}. "
                f"Give a value in that range, as in --without {name}={free.low:g}"
            )
    if not model.parameters.keys() - values.keys():
        raise Error(f"With {_written(values)} nothing is left to fit. Keep a parameter free.")
    return model.freeing(dict.fromkeys(values, Parameter(0, 1))).fixing(values)


def _written(values: Values) -> str:
    return ",".join(f"{name}={value:g}" for name, value in values.items())


def _worth(fits: Fits, whole: str, reduced: str, method: str) -> dict[str, float]:
    pair = fits.table[fits.table["model"].isin([whole, reduced])]
    pair = pair[pair["nll"].notna().groupby(pair["participant"]).transform("all")]
    if pair.empty:
        return {"evidence": float("nan"), "participants": 0}
    totals = comparison_table(pair, method).set_index("model")
    evidence = pair.pivot(index="participant", columns="model", values="log_evidence")
    falls = evidence[whole] - evidence[reduced]
    row = {
        "evidence": totals["log_evidence"][whole] - totals["log_evidence"][reduced],
        "evidence_se": falls.std() * len(falls) ** 0.5,
    }
    if "held_out_nll" in pair:
        late = pair.pivot(index="participant", columns="model", values="held_out_nll").dropna()
        rises = late[reduced] - late[whole]
        row |= {"held_out": rises.sum(), "held_out_se": rises.std() * len(rises) ** 0.5}
    return row | {"helped": (falls > 0).mean(), "participants": len(falls)}
