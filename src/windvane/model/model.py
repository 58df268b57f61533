"""The model that a user builds, from arrays or by label."""

import copy
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from windvane._jit import Ints, Ints2
from windvane._settings import FRACTION, POSITIVE, count, flag
from windvane.errors import Error, FrozenError, match, shown
from windvane.model import copies
from windvane.model.availability import idle_rows, read_available
from windvane.model.axis import Axis, in_order, names_axis
from windvane.model.counts import Counts
from windvane.model.forms import Array, ByKey, Condition, Dependence, Distribution, Key, Preferences
from windvane.model.labels import arrays_from_labels
from windvane.model.shapes import Shapes, as_list
from windvane.model.table import Table, build_table, source_shape

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_JOINT_ACTIONS = 65_536
MAX_MOVES = 1_000_000
Labels = Mapping[str, Sequence[str]]


class Model:
    """A generative model with discrete hidden states, outcomes and actions.

    Wrap any table in `Counts` to have it learned. Tables may be sparse. A model never changes:
    `A`, `B`, `C` and `D` give copies, and `replace` makes another model from edited ones.

    Args:
        A: Per modality, P(outcome | states), as `[outcome, state0, state1, ...]`.
        B: Per factor, P(next | current, action), as `[next, current, action]`. A factor with one
            action may leave out the last axis.
        C: Per modality, log-preferences `[outcome]` or `[outcome, time]`, used as given.
        D: Per factor, the belief at the start of a trial.
        E: Habits, as `[policy]` or `[joint action, state0, ...]`. C, D and E are flat by default,
            and so is any item of C or D that is None.
        A_dependencies: Per modality, the factors on its state axes. By default all.
        B_dependencies: Per factor, the factors on its current-state axes. By default itself.
        E_dependencies: The factors on the state axes of E. By default all.
        controlled: The factors that the agent acts on. By default those with several actions.
            The others always take action 0.
        persistent: Factors that do not start afresh from D: the last marginal belief of one trial
            is the first prior of the next. `{factor: p}` makes it p times that, plus 1 - p times D.
        moves: Moves in a trial, where the agent knows that. A C with a time axis implies it.
        states: Labels, as `{factor: [state, ...]}`, in the order of the factors.
        outcomes: Labels, as `{modality: [outcome, ...]}`, in the order of the modalities.
        actions: Labels, as `{factor: [action, ...]}`, for any of the factors.
        available: The actions that each state allows, as flags `[joint action, state0, ...]`, or
            `[joint action]` for all states, or as `{action: {factor: states}}`, where an action
            that is left out is always allowed. Columns of B that none of them uses may be empty.
        available_dependencies: The factors on the state axes of those flags. By default all.
        follows: `{factor: controlled factor}`, for a factor that has no choice of its own, but
            moves by the other's action. Its B has a slice for each of those.
        unseen: The last modalities, if no world gives them: they are there to be preferred.
    """

    def __init__(
        self,
        A: Sequence[Array | Counts],
        B: Sequence[Array | Counts],
        C: Sequence[Array | Counts | None] | None = None,
        D: Sequence[Array | Counts | None] | None = None,
        E: Array | Counts | None = None,
        *,
        A_dependencies: Sequence[Sequence[int | str]] | None = None,
        B_dependencies: Sequence[Sequence[int | str]] | None = None,
        E_dependencies: Sequence[int | str] | None = None,
        controlled: Sequence[int | str] | None = None,
        persistent: Sequence[Key] | ByKey[float] = (),
        moves: int | None = None,
        states: Labels | None = None,
        outcomes: Labels | None = None,
        actions: Labels | None = None,
        available: ArrayLike | Mapping[str, Condition] | None = None,
        available_dependencies: Sequence[int | str] | None = None,
        unseen: Sequence[int | str] = (),
        follows: ByKey[Key] | None = None,
    ) -> None:
        copies.pass_on([A, B, C, D])
        A, B = as_list(A, "A", "modality"), as_list(B, "B", "factor")
        C = as_list([None] * len(A) if C is None else C, "C", "modality", len(A))
        D = as_list([None] * len(B) if D is None else D, "D", "factor", len(B))
        shapes = Shapes(A, B, A_dependencies, B_dependencies, states, outcomes, actions)
        self.factors, self.modalities = shapes.factors, shapes.modalities
        self.actions = shapes.actions
        self.A_dependencies, self.B_dependencies = shapes.A_dependencies, shapes.B_dependencies
        self.persistent = dict.fromkeys(shapes.factor_indices(persistent, "persistent"), 1.0)
        if isinstance(persistent, Mapping):
            for f, chance in zip(self.persistent, persistent.values(), strict=True):
                self.persistent[f] = FRACTION("The chance that a factor persists", chance)
        self.follows = shapes.leaders(follows)
        free = [f for f in range(len(self.factors)) if f not in self.follows]
        self.controlled = tuple(f for f in free if len(self.actions[f]) > 1)
        if controlled is not None:
            self.controlled = tuple(sorted(shapes.factor_indices(controlled, "controlled")))
        for f in self.follows.keys() & self.controlled:
            raise Error(f"{self.factors[f].name!r} follows another, so it cannot be controlled.")
        self._joint_actions = self._list_joint_actions()
        self.moves = None if moves is None else count(1, MAX_MOVES)("moves", moves)
        self._allowed, self.available_dependencies = read_available(
            available, available_dependencies, shapes, self._joint_actions, self.follows.keys()
        )
        self.unseen = shapes.last_modalities(unseen, "unseen")
        self.E_dependencies: tuple[int, ...] = ()
        self._tables = [
            *(build_table("A", f"A.{m.name}", shapes.A_axes(i), A[i]) for i, m in self._each("A")),
            *(self._transitions(f, B[f], shapes) for f, _ in self._each("B")),
            *(self._preferences(modality, C[m]) for m, modality in self._each("C")),
            *(self._initial_belief(f, D[f]) for f, _ in self._each("D")),
            *self._habits(E, E_dependencies, shapes),
        ]
        # A private copy, so that changing the caller's arrays later changes nothing here.
        self._arguments: dict[str, Any] = copy.deepcopy({
            "A": A, "B": B, "C": C, "D": D, "E": E,
            "A_dependencies": self.A_dependencies, "B_dependencies": self.B_dependencies,
            "E_dependencies": E_dependencies, "controlled": controlled, "persistent": persistent,
            "moves": moves, "states": states, "outcomes": outcomes, "actions": actions,
            "available": available, "available_dependencies": available_dependencies,
            "unseen": unseen, "follows": follows,
        })  # fmt: skip
        for position, table in enumerate(self._tables):
            if table.counts is not None:
                object.__setattr__(table, "counts", self._source(position))

    @classmethod
    def from_labels(
        cls,
        states: Labels,
        outcomes: Labels,
        A: Mapping[str, Dependence],
        actions: Labels | None = None,
        B: Mapping[str, Dependence] | None = None,
        C: Mapping[str, Preferences] | None = None,
        D: Mapping[str, Distribution] | None = None,
        moves: int | None = None,
        persistent: Sequence[str] | Mapping[str, float] = (),
        available: Mapping[str, Condition] | None = None,
        unseen: Sequence[str] = (),
        follows: Mapping[str, str] | None = None,
    ) -> "Model":
        """Build a model with no index arithmetic.

        A distribution is one label, or `{label: probability}`. Each item of A and B is one of:

        * a function of the factors that it depends on, by name (and of `action`, in B), that
          returns a distribution;
        * a list of rules `{"when": {factor: label or labels}, "then": distribution}`, of which
          the last that matches holds;
        * the name of a factor (or "action", in B) whose label is copied.

        In the B of a factor that has no actions, `action` is that of the factor that has. If
        several have, name one in `follows`.

        A factor stays as it is where B says nothing. C holds `{outcome: log-preference}`, and D a
        distribution. Use `learning` to mark tables as learned.
        """
        given = (actions or {}, A, B or {}, C or {}, D or {}, follows or {})
        arrays = arrays_from_labels(states, outcomes, *given)
        return cls(**arrays, moves=moves, persistent=persistent, available=available, unseen=unseen)

    def replace(self, **changes: object) -> "Model":
        """A model like this one, with some of the constructor's arguments changed."""
        for name in changes:
            match("argument of Model", name, self._arguments)
        copies.take_edits(self, changes)
        return Model(**{**self._arguments, **changes})

    def learning(
        self,
        table: str,
        strength: float = 1.0,
        *,
        flat: bool = False,
        floor: float = 0.0,
        expected_log: bool = False,
        per: Sequence[int | str] | None = None,
    ) -> "Model":
        """A model like this one, in which `table` ("A", "D.context", "E", ...) is learned.

        Each column's prior counts are its present probabilities times `strength`. With `flat`,
        and for habits that the model lacks, every count is `strength`. With a `floor`, every
        entry can be learned. New habits are over policies, or over actions `per` those factors.
        """
        strength, flat = POSITIVE("strength", strength), flag("flat", flat)
        counts = functools.partial(Counts, floor=floor, expected_log=expected_log)
        if str(table).strip().upper() == "E" and (per is not None or self._arguments["E"] is None):
            if per is None:
                return self.replace(E=counts(strength))
            factors = names_axis("the model", self.factors)
            sizes = [len(self.factors[factors.index(f, "factor")]) for f in as_list(per, "per")]
            habits = np.full((len(self._joint_actions), *sizes), strength)
            return self.replace(E=counts(habits), E_dependencies=per)
        if per is not None:
            raise Error(f"`per` says which factors habits depend on, so it does not suit {table}.")
        changes = {kind: copy.copy(self._arguments[kind]) for kind in "ABCDE"}
        for position in self._find(table):
            found = self._tables[position]
            present = found.scatter(found.value)
            if found.kind == "C" and found.counts is None:
                present = np.exp(present - present.max(axis=0))
                present /= present.sum(axis=0)
            prior = np.full(found.shape, strength) if flat else present * strength
            learned = counts(prior, support=True if floor else None)
            if found.kind == "E":
                changes["E"] = learned
            else:
                changes[found.kind][position - self._first(found.kind)] = learned
        return Model(**{**self._arguments, **changes})

    @property
    def A(self) -> list[Any]:
        """The likelihoods as probabilities, before any learning."""
        return self._probabilities("A")

    @property
    def B(self) -> list[Any]:
        """The transitions as probabilities, before any learning."""
        return self._probabilities("B")

    @property
    def C(self) -> list[NDArray[np.float64]]:
        """The log-preferences, before any learning."""
        logs = [t.scatter(np.log(t.value) if t.counts else t.value) for t in self._tables_of("C")]
        return copies.hand_out(self, "C", logs)

    @property
    def D(self) -> list[NDArray[np.float64]]:
        """The initial beliefs, before any learning."""
        return self._probabilities("D")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__.get("_arguments", ()):
            raise FrozenError(
                f"A model cannot be changed. Make another: model = model.replace({name}=...)."
            )
        super().__setattr__(name, value)

    def _identity(self) -> dict[str, Any]:
        """What it is, without what it has worked out since. See `fingerprint`."""
        return self._arguments

    def __repr__(self) -> str:
        def sizes(axes: Sequence[Axis]) -> str:
            return ", ".join(f"{axis.name} ({len(axis)})" for axis in axes)

        learned = [table.name for table in self._tables if table.counts]
        if self._habit_for_each_policy():
            learned.append("E")
        return (
            f"Model(factors: {sizes(self.factors)}; modalities: {sizes(self.modalities)}; "
            f"joint actions: {len(self._joint_actions)}; moves: {self.moves or 'open'}; "
            f"learns: {', '.join(learned) or 'nothing'})"
        )

    def plot(self, *tables: str) -> "Figure":
        """Its tables before any learning: all, or those named, such as "A" or "B.place"."""
        from windvane.model.figures import model_figure

        positions = [t for name in tables for t in self._find(name) if t < len(self._tables)]
        if tables and not positions:
            raise Error("The model has no table of habits to plot. Name A, B, C or D.")
        return model_figure([self._tables[t] for t in positions] or self._tables)

    def _repr_html_(self) -> str:
        from windvane.model.display import model_html

        return model_html(repr(self), self._tables)

    @property
    def _seen(self) -> tuple[Axis, ...]:
        """The modalities that a world gives."""
        return self.modalities[: len(self.modalities) - len(self.unseen)]

    def _each(self, kind: str) -> "enumerate[Axis]":
        return enumerate(self.modalities if kind in "AC" else self.factors)

    def _first(self, kind: str) -> int:
        """Where the tables of a kind start in `_tables`."""
        sizes = [len(self.modalities), len(self.factors)] * 2
        return sum(sizes[: "ABCDE".index(kind)])

    def _tables_of(self, kind: str) -> list[Table]:
        return [table for table in self._tables if table.kind == kind]

    def _has_counts(self, kinds: str) -> bool:
        return any(table.counts for table in self._tables if table.kind in kinds)

    def _probabilities(self, kind: str) -> list[Any]:
        return copies.hand_out(self, kind, [t.scatter(t.value) for t in self._tables_of(kind)])

    def _source(self, position: int) -> Any:
        """What the user gave for the table at a position."""
        kind = self._tables[position].kind
        given = self._arguments[kind]
        return given if kind == "E" else given[position - self._first(kind)]

    def _find(self, name: str) -> list[int]:
        """The positions of the tables that "B", "B.0" or "B.place" names."""
        kind, _, part = str(name).partition(".")
        kind = match("table", kind, "ABCDE")
        axes = [axis for _, axis in self._each(kind)]
        if kind == "E":
            if part:
                raise Error(f"There is one table of habits: write 'E', not {name!r}.")
            return [self._first("E")] if self._arguments["E"] is not None else []
        chosen = [names_axis(kind, axes).find(part, "part")] if part else range(len(axes))
        return [self._first(kind) + i for i in chosen]

    def _list_joint_actions(self) -> Ints2:
        """`[joint action, factor]`, the last factor fastest."""
        sizes = [len(axis) if f in self.controlled else 1 for f, axis in enumerate(self.actions)]
        if math.prod(sizes) > MAX_JOINT_ACTIONS:
            raise Error(
                f"The model has {math.prod(sizes):,} joint actions; the limit is "
                f"{MAX_JOINT_ACTIONS:,}. Name fewer factors as `controlled`."
            )
        listed = np.array(list(itertools.product(*map(range, sizes))), np.int64)
        listed[:, list(self.follows)] = listed[:, list(self.follows.values())]
        return listed

    def _joint_action(self, action: Any) -> int:
        """The joint action of one action per factor, or per controlled factor."""
        if isinstance(action, Mapping):
            action = in_order(action, [self.factors[f] for f in self.controlled], "factor")
        elif getattr(action, "ndim", 0) == 2 and len(action) == 1:  # a batch of one
            action = action[0]
        given = list(action) if isinstance(action, list | tuple) or np.ndim(action) else [action]
        if len(given) == len(self.controlled) != len(self.factors):
            by_factor = dict(zip(self.controlled, given, strict=True))
            given = [by_factor.get(f, 0) for f in range(len(self.factors))]
        if len(given) != len(self.factors):
            raise Error(f"Give one action per factor ({len(self.factors)}), not {shown(action)}.")
        joint = 0
        for f, axis in enumerate(self.actions):
            if f in self.follows:
                continue
            idle = given[f] is None and f not in self.controlled
            index = 0 if idle else axis.index(given[f], "action")
            if f in self.controlled:
                joint = joint * len(axis) + index
            elif index:
                raise Error(f"Factor {axis.name!r} is not controlled, so its action must be 0.")
        taken = self._joint_actions[joint]
        for f, leader in self.follows.items():
            unsaid = given[f] is None or given[f] == 0
            if not unsaid and self.actions[f].index(given[f], "action") != taken[f]:
                raise Error(
                    f"Factor {self.factors[f].name!r} takes the action of "
                    f"{self.factors[leader].name!r}, so give it the same one, or None."
                )
        return joint

    def _joint_action_axis(self) -> Axis:
        labels = [self.actions[f].labels for f in self.controlled]
        return Axis("action", tuple("+".join(c) or "0" for c in itertools.product(*labels)))

    def _columns_of(self, factors: Sequence[int]) -> Ints:
        """For each joint state, the last factor fastest, its joint state of some factors."""
        sizes = [len(factor) for factor in self.factors]
        states, column = np.indices(sizes, sparse=True), np.zeros(sizes, np.int64)
        for f in factors:
            column = column * sizes[f] + states[f]
        return column.ravel()

    def _transitions(self, f: int, source: Any, shapes: Shapes) -> Table:
        idle, allowed = None, self._allowed
        if allowed is not None:
            idle = idle_rows(allowed, self.available_dependencies, shapes, self._joint_actions, f)
        return build_table("B", f"B.{self.factors[f].name}", shapes.B_axes(f), source, idle)

    def _preferences(self, modality: Axis, source: Any) -> Table:
        name = f"C.{modality.name}"
        source = np.zeros(len(modality)) if source is None else source
        shape = source_shape(source, name)
        if shape[0] != len(modality) or len(shape) > 2:
            raise Error(
                f"{name} has shape {shape}, but must be [outcome] or [outcome, time] with "
                f"{len(modality)} outcomes."
            )
        if shape[1:] in ((), (1,)):
            return build_table("C", name, (modality,), source)
        self.moves = self.moves or shape[1] - 1
        if shape[1] != self.moves + 1:
            raise Error(
                f"{name} has {shape[1]} times, but a trial of {self.moves} moves has "
                f"{self.moves + 1}. Give one column per time, or a single one."
            )
        return build_table("C", name, (modality, Axis.numbered("time", shape[1])), source)

    def _initial_belief(self, f: int, source: Any) -> Table:
        factor = self.factors[f]
        name = f"D.{factor.name}"
        source = np.full(len(factor), 1 / len(factor)) if source is None else source
        if (shape := source_shape(source, name)) not in ((len(factor),), (len(factor), 1)):
            raise Error(f"{name} has shape {shape}, but its factor has {len(factor)} states.")
        if f in self.persistent and isinstance(source, Counts):
            raise Error(f"{name} cannot be learned, as its factor persists from trial to trial.")
        return build_table("D", name, (factor,), source)

    def _habit_for_each_policy(self) -> Counts | None:
        """The habit counts, if they are one number that awaits the planner's policies."""
        habits = self._arguments["E"]
        return habits if isinstance(habits, Counts) and np.isscalar(habits.array) else None

    def _habits(self, source: Any, dependencies: Any, shapes: Shapes) -> list[Table]:
        waiting = source is None or (isinstance(source, Counts) and np.isscalar(source.array))
        shape = () if waiting else source_shape(source, "E")
        if len(shape) < 2:
            if dependencies is not None:
                raise Error("E_dependencies needs an E of the form [action, state, ...].")
            policies = [Axis.numbered("policy", length) for length in shape]
            return [] if waiting else [build_table("E", "E", tuple(policies), source)]
        given = range(len(self.factors)) if dependencies is None else dependencies
        self.E_dependencies = shapes.factor_indices(given, "E_dependencies")
        axes = (self._joint_action_axis(), *(self.factors[f] for f in self.E_dependencies))
        sizes = tuple(map(len, axes))
        if shape not in (sizes, (sizes[0], math.prod(sizes[1:]))):
            raise Error(f"E has shape {shape}, but [action, state, ...] here is {sizes}.")
        return [build_table("E", "E", axes, source)]
