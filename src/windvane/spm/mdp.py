"""An SPM study: one struct for each trial."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence, Set
from typing import Any

from windvane._files import PathLike, as_path, atomically
from windvane._settings import SEED, flag
from windvane.agent import Agent
from windvane.engine.notices import warn
from windvane.errors import Error, match, shown
from windvane.model import Model
from windvane.spm.exact import hierarchy_of, searching_agent
from windvane.spm.levels import Level, level_of
from windvane.spm.matfile import Structs, read_variables
from windvane.spm.rewinding import rewound
from windvane.spm.solvers import choose_solver
from windvane.spm.solving import solve_trials
from windvane.spm.translation import SPM12, agent_of, tables_of
from windvane.spm.writing import solved_structs
from windvane.worlds import ArrayWorld

Trial = dict[str, Any]
_SETTINGS = {
    "alpha": ("action_precision", "alpha"),
    "beta": ("precision", "1 / beta"),
    **{name: (f"inference.{name}", name) for name in ("zeta", "tau", "erp")},
}


class MDP:
    """The input of `spm_MDP_VB_X`, checked.

    Args:
        structs: A dictionary of SPM's fields, or a list with one for each trial. A cell is a list.
            As in MATLAB, the indices in V, U, s, o, u and factor count from 1.
        solver: "spm12", "tutorial-2021" or "tutorial-2024". By default the one that the fields
            show, or else "spm12".
        as_it_stands: Solve a struct that was solved before as SPM would, from counts that include
            its first trial. By default that trial is taken out of them.
    """

    def __init__(
        self,
        structs: Mapping[str, object] | Sequence[Mapping[str, object]],
        *,
        solver: str | None = None,
        as_it_stands: bool = False,
    ) -> None:
        listed = [structs] if isinstance(structs, Mapping) else structs
        if not isinstance(listed, Sequence) or {isinstance(s, Mapping) for s in listed} != {True}:
            raise Error(f"Expected SPM's fields as a dictionary, or a list, not {shown(structs)}.")
        as_it_stands = flag("as_it_stands", as_it_stands)
        trials: list[Level] = []
        for number, struct in enumerate(listed, 1):
            try:
                trials.append(level_of(struct, as_it_stands))
                if trials[-1].form != trials[0].form:
                    raise Error("Its A, B or counts differ in size from those of trial 1.")
            except Error as error:
                raise Error(f"Trial {number}: {error}" if len(listed) > 1 else str(error)) from None
        self._solver, notices = choose_solver(trials, solver)
        self._named = solver is not None
        # Counts pass from trial to trial at the top two levels only.
        read = len(trials) if trials[0].lower and trials[0].lower[0].lower else 1
        self._trials = [rewound(t, self._solver, notices) for t in trials[:read]] + trials[read:]
        for notice in dict.fromkeys(notices):
            warn(notice)

    def __len__(self) -> int:
        return len(self._trials)

    def __repr__(self) -> str:
        levels, policies = self.levels, len(self._trials[0].fields.policies)
        models = " over ".join(repr(level.model) for level in levels)
        return f"MDP({len(self)} trials, {policies} policies, {models})"

    @property
    def solver(self) -> str:
        """The solver in use, whether it was given or chosen."""
        return self._solver

    @property
    def levels(self) -> list["MDP"]:
        """Each level's first struct on its own, from the top down."""
        levels = []
        for level in self._trials[0].down():
            levels.append(copy.copy(self))
            levels[-1]._trials = [dataclasses.replace(level, lower=(), recorded=(), links={})]
        return levels

    @property
    def _searches(self) -> bool:
        """Whether the struct is for `spm_MDP_VB_XX`. Naming a solver says that it is not."""
        return not self._named and any(
            "N" in each.fields.options for each in self._trials[0].down()
        )

    @property
    def model(self) -> Model:
        """What the agent believes before the first trial."""
        first = self._flat("model")
        return Model(**tables_of(first.fields, self._solver), **first.labels)

    @property
    def world(self) -> ArrayWorld:
        """A world that follows the first trial's A, B and D."""
        first = self._flat("world")
        tables = tables_of(first.fields, self._solver, believed=False)
        return ArrayWorld([Model(**tables, **first.labels)])

    def agent(self, **options: Any) -> Agent:
        """The first trial's agent, under SPM's scheme. `options` replace arguments of `Agent`.

        Two kinds of struct give agents that infer exactly. One with N plans by `Sophisticated`.
        One with levels gives a `Hierarchy`: `options` are then its lowest level's, and `upper` is
        a dictionary of those for the level above.
        """
        first = self._trials[0]
        if first.fields.watched:
            warn("An agent's trial does not stop early, as the field factor asks. Only solve does.")
        if varying := self._varying:
            warn(
                f"The trials differ in {', '.join(varying)}, but an agent has those of the first "
                "throughout. Only solve follows each trial's own."
            )
        if first.lower:
            return hierarchy_of(first.down(), self._solver, self._searches, **options)
        if self._searches:
            return searching_agent(first, self._solver, **options)
        return agent_of(first.fields, first.labels, self._solver, **options)

    @property
    def _varying(self) -> list[str]:
        """The fields of the top level's agent that change from trial to trial."""
        first, *rest = (trial.fields.settings for trial in self._trials)
        names = dict.fromkeys(name for each in (first, *rest) for name in each)
        return [n for n in names if any(each.get(n) != first.get(n) for each in rest)]

    @staticmethod
    def _links(names: Set[str]) -> dict[str, str]:
        """The settings for which SPM's names of parameters stand, as links of a task file."""
        return dict(link for name, link in _SETTINGS.items() if name in names)

    def _check_fitted(self, names: Set[str]) -> None:
        """Refuse the tutorial's parameters where its solver is not in use."""
        for name in sorted({"omega", "eta"} & {name.casefold() for name in names}):
            if not self._trials[0].fields.learned:
                raise Error(f"{name} acts on counts, but the struct has none of a, b, c, d and e.")
            if self._solver == SPM12:
                raise Error(
                    f"{name} is a parameter of the tutorial's solvers, but spm12 is in use. Put "
                    'solver = "tutorial-2021" or "tutorial-2024" in [model]. Under spm12, the '
                    "learning rate of a is memory.A.rate."
                )

    def _flat(self, what: str) -> Level:
        if self._trials[0].lower:
            raise Error(
                f"This struct has levels, and so no one {what}. In Python, mdp.agent() joins them "
                f"as a Hierarchy, and mdp.levels[0].{what} is that of the top level."
            )
        return self._trials[0]

    def solve(self, seed: int = 0) -> list[Trial]:
        """Run the trials in order, carrying the counts from each to the next.

        The states, outcomes and actions that a struct holds are used, and the rest are drawn.
        Each trial's results have SPM's names, axes and signs: T, F, G, H, R, P, w, wn, dn, un, X,
        Q, xn, vn, O, C, the new counts and their free energies. `states`, `outcomes` and `actions`
        count from 0. `lower` lists the trials of the level beneath, each with the D it was sent.
        """
        if self._searches:
            raise Error(
                "The field N is for the tree search of spm_MDP_VB_XX, which is not imitated. In "
                "Python, mdp.agent() gives an agent that plans by Sophisticated. To solve the "
                "struct as spm_MDP_VB_X would, without N, give --solver spm12."
            )
        return solve_trials(self._trials, self._solver, SEED("seed", seed))

    def save(self, path: PathLike, solved: Sequence[Trial], *, overwrite: bool = False) -> None:
        """Write what `solve` returned as the struct array `MDP`, as SPM would leave it."""
        from scipy.io import savemat

        structs = {"MDP": solved_structs(self._trials, solved)}
        with atomically(path, overwrite=overwrite) as temporary:
            savemat(temporary, structs, False, long_field_names=True, do_compression=True)


def read(
    path: PathLike,
    variable: str | None = None,
    *,
    solver: str | None = None,
    as_it_stands: bool = False,
) -> MDP:
    """The `MDP` struct, or array of them, in a MATLAB file of version 7 or 7.3.

    Args:
        variable: Its name, which is needed only if the file holds several.
        solver, as_it_stands: As in `MDP`.
    """
    variables = read_variables(as_path(path))
    for name, cell in variables.items():
        if isinstance(cell, list) and cell and all(isinstance(item, Structs) for item in cell):
            variables[name] = Structs((1, len(cell)), [s for item in cell for s in item.items])
    structs = {n: v for n, v in variables.items() if isinstance(v, Structs) and v.items}
    if variable is None:
        models = [n for n, v in structs.items() if v.items[0].keys() & set("AaBb")]
        if len(models) > 1:
            raise Error(
                f"{path} holds the structs {', '.join(models)}. Name the --variable to use."
            )
        if not models:
            held = ", ".join(list(variables)[:12]) or "nothing"
            raise Error(f"{path} holds no MDP struct, with the fields A and B. It holds {held}.")
        variable = models[0]
    found = structs[variable := match(f"struct in {path}:", variable, structs)]
    if found.shape[0] > 1:
        raise Error(
            f"{variable} has {found.shape[0]} rows, which SPM takes for several agents. That is "
            f"not supported. If they are trials, save them as one row: {variable}(:)'."
        )
    try:
        return MDP(found.items, solver=solver, as_it_stands=as_it_stands)
    except Error as error:
        raise Error(f"{path}, {variable}: {error}") from None
