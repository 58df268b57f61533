"""Which solver a struct is for, and what its user should be told."""

import warnings
from collections.abc import Iterator, Sequence

from windvane._settings import FRACTION
from windvane.errors import Error, match
from windvane.spm.fields import FLOORS, FOR_LATER_SOLVER, KNOWN, Fields, is_solved
from windvane.spm.levels import Level
from windvane.spm.translation import SOLVERS, SPM12, TUTORIAL_2021, TUTORIAL_2024

_REVERSED = (
    "omega reversed its meaning in 2024: it is the share of the counts that tutorial-2021 keeps, "
    "and the share that tutorial-2024 forgets."
)


def choose_solver(trials: Sequence[Level], asked: str | None) -> tuple[str, list[str]]:
    """The solver that was asked for or that the structs show, and the notices that go with it."""
    levels = [level for trial in trials for level in trial.walk()]
    every = [level.fields for level in levels]
    if asked is None:
        for level in levels:
            _check_not_flags(level)
        solver, notices = _detected(every)
    else:
        solver, notices = match("solver", asked, SOLVERS), []
    for fields in every:
        _check(fields, solver)
        notices += [*fields.notices, *_forgetting(fields, solver)]
    if unread := sorted({str(name) for level in levels for name in _unread(level, solver, asked)}):
        name = "SPM12's spm_MDP_VB_X" if solver == SPM12 else f"The solver {solver}"
        notices.append(f"{name} does not read the fields {', '.join(unread)}, and nor does this.")
    return solver, list(dict.fromkeys(notices))


def _check_not_flags(level: Level) -> None:
    """One row of ones is one policy to spm_MDP_VB_X, and every policy to spm_MDP_VB_XXX."""
    fields = level.fields
    has_choice = any(array.shape[2] > 1 for array in fields.tables["B"])
    only_first = len(fields.policies) == 1 and not fields.policies.any()
    if "U" in level.struct and has_choice and only_first and not is_solved(level.struct):
        raise Error(
            f"U is all ones, which marks every factor as controllable, {FOR_LATER_SOLVER} If it "
            "does mean that only the first action is allowed, give --solver spm12 (in Python, "
            'solver="spm12").'
        )


def _detected(every: Sequence[Fields]) -> tuple[str, list[str]]:
    learners = [fields for fields in every if fields.learned]
    if floors := [name for name in FLOORS if any(name in each.tables for each in learners)]:
        solver, sign = TUTORIAL_2024, ", ".join(floors)
    elif any("omega" in fields.options for fields in learners):
        solver, sign = TUTORIAL_2021, "omega and no floors such as d_0"
    elif any("c" in fields.tables for fields in learners):
        solver, sign = TUTORIAL_2021, "learned preferences (c) and no floors such as c_0"
    else:
        differences = dict.fromkeys(each for fields in learners for each in _differences(fields))
        notice = (
            "The struct does not show which solver it is for, so this uses spm12. The solver of "
            f"the tutorial by Smith, Friston and Whyte would {' and '.join(differences)}. Choose "
            "with --solver spm12 or --solver tutorial-2021 (in Python, solver=...)."
        )
        if differences:  # no ModelWarning, which some programs make an error: the model is sound
            warnings.warn(notice, stacklevel=4)
        return SPM12, []
    return solver, [f"The struct has {sign}, so this uses the solver {solver}."]


def _differences(fields: Fields) -> Iterator[str]:
    if "N" in fields.options:
        return
    if "d" in fields.tables and fields.options["eta"] != 1:
        yield "apply eta to d"
    if "b" in fields.tables and len(fields.policies) > 1:
        yield "add the novelty of b to G, as SPM does since September 2020"


def _check(fields: Fields, solver: str) -> None:
    if solver == SPM12 and "c" in fields.tables:
        raise Error(
            "spm12 stops with an error on learned preferences (c). Use --solver tutorial-2021, or "
            "tutorial-2024 if the struct has c_0."
        )
    if solver != SPM12 and fields.learned:
        FRACTION("omega", fields.options.get("omega", 1.0))
    lacking = [name for name in fields.learned if f"{name}_0" not in fields.tables]
    if solver == TUTORIAL_2024 and lacking:
        raise Error(
            f"tutorial-2024 forgets towards a floor, but {lacking[0]} has none. Add the field "
            f"{lacking[0]}_0, usually the first counts, or use --solver tutorial-2021. {_REVERSED}"
        )


def _forgetting(fields: Fields, solver: str) -> Iterator[str]:
    if solver == SPM12 or not fields.learned:
        return
    if "omega" in fields.options:
        yield _REVERSED
    elif solver == TUTORIAL_2024:
        yield (
            "A struct with counts has no omega, so tutorial-2024 takes 1 and forgets everything "
            "at each update. Levels do not inherit it. Set omega = 0 for no forgetting: it "
            "reversed its meaning in 2024, and its default did not."
        )


def _unread(level: Level, solver: str, asked: str | None) -> Iterator[str]:
    struct = level.struct
    yield from struct.keys() - KNOWN
    if "link" not in struct:
        yield from struct.keys() & {"MDP", "mdp", "linkC", "linkE"}
    for floor in struct.keys() & FLOORS:
        if solver != TUTORIAL_2024 or floor[0] not in struct:
            yield floor
    if solver == SPM12 and "omega" in struct:
        yield "omega"
    if asked and "N" in struct:
        yield "N"
