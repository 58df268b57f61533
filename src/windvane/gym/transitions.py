"""A model of an environment that holds only the transitions that have been met.

Its one factor pairs an observation with the reward that came with it, so a reward may depend on the
state, the action and the next state. Pairs with the same observation share their counts. Each
observation and action has counts for a few results. One that is not yet known leads to an `untried`
state, which has the best reward and promises more. Termination is the observation `end`, after
which all is over.
"""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from windvane._jit import Floats, Ints, Ints2, Ints3
from windvane.agent import Agent
from windvane.core.builder import State, afford
from windvane.engine.build import Runtime
from windvane.engine.step import REFRESH
from windvane.inference import Exact
from windvane.inference.exact.joint import build_joint
from windvane.model import Counts, Model, Soft
from windvane.planning import Backward

_END, _UNTRIED, _SPARE = range(3)  # the first observations
# The first states are two untried ones, since a move whose results all lead to one state could not
# be learned. Those that show `end` come next, and `over` comes last.
_UNTRIED_STATES = 2
_FIRST_ROOM = 16
_CHANCE = 30.0  # times the prior, in a world of chance
_BY_CHANCE = "untried or by chance"  # the label that notes this


def spare_label(observations: int) -> str:
    """What states show until they are needed. It records the size of the space."""
    return f"any other of {label(observations)}"


def label(number: int) -> str:
    """An observation's label, from its number in its space."""
    return str(number) if number < 10**18 else hex(number)


@dataclasses.dataclass
class Transitions:
    """What is known of an environment, apart from the counts. Each array has room to spare."""

    values: Floats  # [reward]
    prior: float  # on each result
    labels: list[str]  # of the observations so far
    shows: Ints2  # [state, (observation, reward)]
    results: Ints3  # [observation, action, result]: a state; the first result stays untried
    allowed: NDArray[np.bool_]  # [observation, action]

    @classmethod
    def unknown(
        cls, values: Floats, observations: int, actions: int, prior: float
    ) -> "Transitions":
        """Before anything has been seen."""
        rewards = len(values)
        shows = [(_UNTRIED, rewards - 1)] * _UNTRIED_STATES
        shows += [(_END, reward) for reward in range(rewards)]
        return cls(
            values,
            prior / 2,
            ["end", "untried", spare_label(observations)],
            np.array([*shows, *[(_SPARE, 0)] * _FIRST_ROOM]),
            np.tile([0, 1], (_FIRST_ROOM, actions, 1)),
            np.ones((_FIRST_ROOM, actions), bool),
        )

    @classmethod
    def of(cls, model: Model) -> "Transitions":
        """The inverse of `model`."""
        (counts,), actions = model._arguments["B"], len(model.actions[0])
        shows = np.column_stack([table.row[:-1] for table in model._tables_of("A")])
        labels = list(model.modalities[0].labels)
        known = np.flatnonzero(shows[:, 0] > _SPARE)
        results = np.tile(np.arange(len(counts.array)).clip(max=1), (len(labels), actions, 1))
        results[shows[known, 0]] = counts.effects.transpose(1, 2, 0)[known]
        allowed = np.ones((len(labels), actions), bool)
        allowed[shows[:, 0]] = model._arguments["available"].T[:-1]
        del labels[max(shows[:, 0].max(), _SPARE) + 1 :]
        return cls(model.C[1][:-1], counts.array[0, 0], labels, shows, results, allowed)

    @property
    def hoped(self) -> Ints:
        """Where the untried states lead, if some reward is above 0.

        At first they lead to themselves, for the best reward for ever. That hope would make an
        agent shun any goal that ends an episode. So once one has ended, they lead to a few known
        states that cost nothing, from the first that was met to the latest, or else to the end.
        """
        first, width = _UNTRIED_STATES + len(self.values), self.results.shape[2]
        if not ((self.results >= _UNTRIED_STATES) & (self.results < first)).any():
            return np.arange(width).clip(max=1)
        met = np.flatnonzero((self.shows[:, 0] > _SPARE) & (self.values[self.shows[:, 1]] >= 0))
        if len(met) < 2:
            met = np.array([first - 1, len(self.shows)])
        return met[np.arange(width) * (len(met) - 1) // (width - 1)]

    def model(self) -> Model:
        """The model, with its prior counts."""
        from scipy.sparse import coo_array

        (room, actions, width), over = self.results.shape, len(self.shows)
        afford(200.0 * over * actions * width, f"{over:,} states", "Coarsen the observations.")
        shows = np.vstack([self.shows, (_END, len(self.values))])
        effects = self.results[shows[:, 0]]
        effects[shows[:, 0] == _END] = over
        effects[:_UNTRIED_STATES] = self.hoped if self.values[-1] > 0 else over
        # A planner skips states that no move connects, so the last spare one joins the two ends.
        effects[over - 1, :, 0] = over
        states, starts = np.arange(over + 1), shows[:, 0] >= _SPARE
        spare = [f"spare {number}" for number in range(len(self.labels), room)]
        return Model(
            A=[
                coo_array((np.ones(over + 1), (rows, states)), shape=(size, over + 1))
                for rows, size in zip(shows.T, (room, len(self.values) + 1), strict=True)
            ],
            B=[
                Counts(
                    np.full((width, room * actions), self.prior),
                    tie=shows[:, :1] * actions + np.arange(actions),
                    effects=effects.transpose(2, 0, 1),
                )
            ],
            C=[None, [*self.values, 0]],
            D=[starts / starts.sum()],
            available=self.allowed[shows[:, 0]].T,
            outcomes={
                "observation": self.labels + spare,
                "reward": [*map(repr, self.values.tolist()), "none"],
            },
        )


class Growth:
    """Gives an agent's model each new observation and transition, just before it sees them.

    A new runtime costs as much as a hundred steps. So while there is room, and no part of the agent
    keeps a form of the model of its own, the runtime's tables are edited in place. `finish` then
    gives the agent the model that they have come to stand for.
    """

    def __init__(self, agent: Agent) -> None:
        self._agent, self._known = agent, Transitions.of(agent.model)
        known, config = self._known, agent._config
        self._numbers = {name: number for number, name in enumerate(known.labels)}
        used = [tuple(pair) for pair in known.shows.tolist() if pair[0] != _SPARE]
        self._states, self._used = {pair: state for state, pair in enumerate(used)}, len(used)
        plain = type(config.planner) is Backward and type(config.inference) is Exact
        self._editable = plain and config.information_gain == 0
        self._private = self._edited = False  # whether no other agent can have this runtime's model

    def start(self, name: str, offered: NDArray[np.bool_] | None) -> int:
        """The outcome for a trial's first observation."""
        new = name not in self._numbers
        seen = self._observation(name, offered)
        if new:  # any reward will do, and the latest is the likeliest to be needed
            latest, reward = self._known.shows[self._used - 1].tolist()
            self._state(seen, 0 if latest == _END else reward)
        return seen

    def arrive(
        self,
        before: int,
        action: int,
        name: str,
        offered: NDArray[np.bool_] | None,
        shares: dict[int, float],
    ) -> tuple[int, int | Soft]:
        """The outcomes for a later observation, and for a reward with these shares of listed ones.

        A likelihood of share / prediction makes the posterior, and so the counts, equal the shares.
        """
        known, seen = self._known, self._observation(name, offered)
        places, was_tried = [], known.results[before, action].max() >= _UNTRIED_STATES
        for reward in shares:
            state = self._state(seen, reward)
            results = known.results[before, action].tolist()
            if state not in results:
                if was_tried:
                    self._allow_for_chance()
                if 1 not in results:
                    self._make_room(results=len(results) // 2)
                results = known.results[before, action]
                results[np.argmax(results == 1)] = state
                self._update(before)
            places.append(known.results[before, action].tolist().index(state))
        if len(shares) == 1:
            return seen, reward
        chances = self._agent._live.builder.packed.probability.reshape(known.results.shape)
        weights = np.zeros(len(known.values) + 1)
        weights[list(shares)] = list(shares.values()) / chances[before, action, places].clip(1e-200)
        return seen, Soft(weights / weights.max())

    def finish(self) -> None:
        """Leave the agent with a model that says what its runtime holds."""
        if self._edited:
            self._rebuild(self._known.results.shape)

    def _observation(self, name: str, offered: NDArray[np.bool_] | None) -> int:
        """An action is planned for wherever it has ever been on offer."""
        known = self._known
        offered = known.allowed[_SPARE] if offered is None else offered
        if name not in self._numbers:
            if len(known.labels) == len(known.results):
                self._make_room(observations=len(known.results) // 2)
            self._numbers[name] = len(known.labels)
            known.allowed[len(known.labels)] = offered
            known.labels.append(name)
        seen = self._numbers[name]
        if (offered & ~known.allowed[seen]).any():
            known.allowed[seen] |= offered
            self._update(seen)
        return seen

    def _state(self, seen: int, reward: int) -> int:
        if (seen, reward) not in self._states:
            if self._used + 1 == len(self._known.shows):  # one stays spare, for D to hold
                self._make_room(states=self._used // 2)
            self._states[seen, reward], self._known.shows[self._used] = self._used, (seen, reward)
            self._used += 1
            self._update(seen)
        return self._states[seen, reward]

    def _allow_for_chance(self) -> None:
        """Once a move has had two results, one try of an action no longer says what it does."""
        known = self._known
        if known.labels[_UNTRIED] != _BY_CHANCE:
            known.labels[_UNTRIED], added = _BY_CHANCE, (_CHANCE - 1) * known.prior
            known.prior += added
            self._agent._live.builder.packed.counts[:] += added
            self._rebuild(known.results.shape)

    def _make_room(self, states: int = 0, observations: int = 0, results: int = 0) -> None:
        known, before = self._known, self._known.results.shape
        known.shows = np.vstack([known.shows, known.shows[[-1] * states]])
        rows = np.r_[: before[0], [_SPARE] * observations].astype(int)
        known.results = np.pad(
            known.results[rows], [(0, 0), (0, 0), (0, results)], constant_values=1
        )
        known.allowed = known.allowed[rows]
        self._rebuild(before)

    def _update(self, seen: int) -> None:
        """Bring the runtime up to date with what is known of one observation."""
        known, agent = self._known, self._agent
        if not (self._editable and self._private):
            self._rebuild(known.results.shape)
            return
        builder, (_, actions, width) = agent._live.builder, known.results.shape
        tables, joint = builder.packed, builder.shared(build_joint)
        first_columns, size = tables.first_column[:3].tolist(), actions * width
        changes = {seen: known.results[seen].ravel()}
        if known.values[-1] > 0:
            changes[_UNTRIED] = np.tile(known.hoped, actions)
        for shown, results in changes.items():
            for state in np.flatnonzero(known.shows[:, 0] == shown).tolist():
                tables.row[np.add(first_columns[:2], state)] = known.shows[state]
                first = int(tables.start[first_columns[2] + state * actions])
                entries = slice(first, first + size)
                tables.row[entries], tables.slot[entries] = results, shown * size + np.arange(size)
                joint.next_state[joint.transition_start[state * actions] :][:size] = results
                tables.allows[state] = known.allowed[shown]
        self._edited = True
        if "planner.kept.settings" in builder.lasting:  # it cannot see that entries have moved
            builder.lasting["planner.kept.settings"][:] = -np.inf
        agent._run(REFRESH)

    def _rebuild(self, before: tuple[int, ...]) -> None:
        """A new runtime takes over. `before` was the shape of `results` in the old one."""
        agent, known = self._agent, self._known
        runtime = dataclasses.replace(agent._config, model=known.model()).build()
        # A count that is new starts like one that has had no experience and has the same prior.
        observations, actions, results = map(np.arange, known.results.shape)
        observations[before[0] :], results[before[2] :] = _SPARE, 0
        groups = np.add.outer(observations * len(actions), actions).ravel()
        slots = np.add.outer(groups * before[2], results).ravel()
        sources = {math.prod(before): slots, math.prod(before[:2]): groups}
        state = _widened(agent._live.state(passing=True), runtime, sources)
        agent._take_over(runtime, state)
        self._private, self._edited = True, False


def _widened(old: State, runtime: Runtime, sources: dict[int, Ints]) -> State:
    """An agent's state for a larger model. `sources` are the old places of counts and of groups."""
    state, by_row = {}, runtime.builder.by_row
    fresh = runtime.state(passing=True)
    for name, array in old.items():
        wanted = (len(array), *by_row[name].shape[1:]) if name in by_row else fresh[name].shape
        if name.startswith("planner.kept."):
            array = fresh[name]
        elif name.startswith("memory.") or name in ("counts", "pinned", "experience"):
            for axis, size in enumerate(array.shape):
                array = array if size == wanted[axis] else array.take(sources[size], axis)
        else:  # over states or outcomes, of which the new ones come last
            array = np.pad(array, [(0, more) for more in np.subtract(wanted, array.shape)])
        state[name] = array
    return state
