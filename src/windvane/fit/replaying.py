"""The likelihood of recorded choices under an agent, and why it would have made one."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from windvane._settings import count
from windvane.agent import Agent
from windvane.core.builder import afford
from windvane.engine import notices
from windvane.engine.drivers.watching import next_action, run_until
from windvane.engine.explanation import Explanation, read_explanation
from windvane.engine.loop.state import Trial
from windvane.engine.record import Record, parts_to_record
from windvane.errors import Error, match, shown
from windvane.experiment.choices import Choices
from windvane.experiment.trials import Trials
from windvane.fit.estimation import Fits
from windvane.fit.tasks import chosen_models
from windvane.models.agent_seat import SeatedAgent
from windvane.models.candidates import Candidate
from windvane.models.links import Links
from windvane.models.sitting import Sitting


@dataclass(frozen=True, eq=False)
class Replay:
    """What `replay` returns. With a batch of parameters, each array has that axis first.

    Attributes:
        nll: The negative log-likelihood of all the choices.
        log_probabilities: `[trial, move]`: ln P of each choice, or NaN if missed or forced.
        record: Every step, if that was asked for. Its episodes are the parameter vectors.
    """

    nll: Any
    log_probabilities: Any
    record: Record | None = None


class _Replayed:
    """An agent whose settings are simply given."""

    _explains, _timing = ("choice",), None

    def __init__(self, agent: Agent, names: list[str], recorded: bool) -> None:
        self._agent, self._links, self._recorded = agent, Links.checked(names, {}), recorded

    def _occupant(self, trial: Trial, people: Sequence[Trials], noting: bool) -> SeatedAgent:
        names = self._links.names
        self.seated = SeatedAgent(self._agent, names, trial, people, self._recorded, None, names)
        return self.seated


def replay(
    agent: Agent,
    choices: Choices | Trials,
    parameters: Mapping[str, ArrayLike] | None = None,
    *,
    record: bool | Sequence[str] = False,
) -> Replay:
    """Take an agent through a participant's trials, scoring each choice before it learns from it.

    The agent starts as it is now, and is left unchanged.

    Args:
        agent: Any agent. Its `action_precision` applies, and is 16 unless you set it.
        choices: What the participant saw and did.
        parameters: Values by dotted name. Any may be a list, to score a batch in one call.
        record: As in `simulate`.
    """
    if not isinstance(choices, Choices | Trials):
        raise Error(f"Expected windvane.fit.Choices, not {shown(choices)}.")
    if not isinstance(agent, Agent):
        raise Error(f"Expected a windvane.Agent, not {shown(agent)}.")
    parameters = {} if parameters is None else parameters
    try:
        columns = np.broadcast_arrays(0.0, *(np.asarray(v, float) for v in parameters.values()))
    except (AttributeError, TypeError, ValueError):
        columns = ()
    if not columns or columns[0].ndim > 1 or not columns[0].size:
        raise Error("parameters must map names to numbers, or to lists of one length, not "
                    f"{shown(parameters)}.")  # fmt: skip
    trials, parts = choices._indexed(agent.model), parts_to_record(record)
    values, model = np.column_stack(columns)[:, 1:], _Replayed(agent, list(parameters), bool(parts))
    afford(8.0 * len(values) * trials.actions.size, "The scores", "Replay a smaller batch.")
    sitting = Sitting(model, [trials], [np.zeros(len(trials), np.int64)])
    model.seated.check(values)
    if parts:
        sitting.alone = True
        model.seated.keep(parts, len(values))
    scores = sitting.scores(values[:, None])
    for notice in model.seated.notices():
        notices.warn(notice)
    scores = scores if columns[0].ndim else scores[0]
    kept = model.seated.record()
    return Replay(-scores.sum(axis=(-2, -1)), np.where(trials.scored, scores, np.nan), kept)


def explain(
    data: Mapping[str, Trials],
    fits: Fits,
    participant: str,
    trial: int,
    move: int = 0,
    *,
    model: str | Candidate | Mapping[str, Candidate] | None = None,
) -> Explanation:
    """One choice of a participant, as the agent that was fitted to them saw it.

    Args:
        data: What `read` or `simulate` returned.
        fits: What `estimate` made of that.
        participant: Their name.
        trial: Its place among their trials, from 0, with missed ones counted.
        move: How many choices they had made in it.
        model: As `estimate` was given it. By default the first that was fitted.
    """
    if not isinstance(data, Mapping) or not isinstance(fits, Fits):
        raise Error("explain takes the data that were read, and then what estimate returned.")
    if fits.conditions is not None:
        raise Error(
            "These parameters differ between a person's conditions, which explain cannot follow. "
            "Fit without that formula, or read each choice's terms in fits.regressors."
        )
    table, participant = fits.table, match("participant", str(participant), data)
    models = chosen_models(model or table["model"].iloc[0], getattr(data, "_task", None))
    (name, candidate), *others = models.items()
    if others or not isinstance(candidate, Candidate):
        raise Error(
            f"explain needs one model that is an agent, not {', '.join(models)}. Name it with "
            "model=. What a rival weighed is in fits.regressors."
        )
    rows = table[table["model"] == match("fitted model", name, table["model"].unique())]
    x = rows[rows["participant"] == participant].reindex(columns=list(candidate.parameters))
    if len(x) != 1 or x.isna().any(axis=None):
        raise Error(f"The fits hold no values of {name} for {participant!r}. See their `error`.")
    trials = candidate._prepared(data[participant])
    trial, move = count(0, len(trials) - 1)("trial", trial), count(0)("move", move)
    sitting = Sitting(candidate, [trials], [np.zeros(len(trials), np.int64)], noting=True)
    assert isinstance(sitting.occupant, SeatedAgent)
    runtime, clock = sitting.occupant._runtime, sitting.trial.view("number")
    drive = functools.partial(sitting.scores, x.to_numpy(float)[None])
    if not run_until(drive, runtime.handle, clock, trial, move):
        raise Error(f"{trials.place(trial)} has no choice {move}. Choices count from 0.")
    return read_explanation(runtime, next_action(runtime.handle))
