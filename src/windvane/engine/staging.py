"""Matching agents with worlds, and building the stages that a thread runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from windvane._jit import Cell, Floats, Ints, as_indices
from windvane._jit.compiler import rehearsal
from windvane.engine.assembly import Assembly, State
from windvane.engine.episodes import Programme, Stage
from windvane.engine.memories import slots_of
from windvane.engine.notices import TROUBLES
from windvane.engine.recipe import Recipe
from windvane.engine.recorder import Tape, write
from windvane.errors import Error
from windvane.inference import Exact
from windvane.worlds.base import World

_INDICES = ("episode", "trial", "phase", "repeat")


@dataclass(frozen=True, eq=False)
class Scene:
    """One agent in one world for some trials."""

    recipe: Recipe
    world: World
    trials: int
    learn: bool
    sleep: bool


class Cast:
    """The scenes of an episode, checked. `state` is what the agent had learned before them."""

    def __init__(self, scenes: list[Scene], state: State | None) -> None:
        self._scenes = scenes
        self._state = state and {name: view.copy() for name, view in state.items()}
        self._worlds = list({id(scene.world): scene.world for scene in scenes}.values())
        self._moves = max(world.moves for world in self._worlds)
        with rehearsal():
            self._outlines = self._assemble()
        first = self._outlines[scenes[0].recipe]
        for scene in dict.fromkeys(scenes):
            _check(scene, self._outlines[scene.recipe])
        for outline in self._outlines.values():
            outline.restore(first.state())
        self.columns: dict[str, type] = {}
        for world in self._worlds:
            for name, kind in world._interface.measures.items():
                everywhere = all(name in other._interface.measures for other in self._worlds)
                self.columns[name] = kind if everywhere else float
        own = {name: int if name in TROUBLES else float for name in _cells(first)}
        if taken := self.columns.keys() & {*own, *_INDICES}:
            raise Error(
                f"A world's measure cannot be called {taken.pop()!r}: that column is taken."
            )
        self.columns |= own

    def _assemble(self) -> dict[Recipe, Assembly]:
        moves: dict[Recipe, int] = {}
        for scene in self._scenes:
            moves[scene.recipe] = max(moves.get(scene.recipe, 0), scene.world.moves)
        return {recipe: Assembly(recipe, most, self._state) for recipe, most in moves.items()}

    def tape(self, parts: tuple[str, ...], episodes: int) -> Tape:
        """Room to record some episodes."""
        first, *others = self._outlines.values()
        if any(_form(other) != _form(first) for other in others):
            raise Error("To be recorded, the phases' models need the same states and actions.")
        shape = (episodes, sum(scene.trials for scene in self._scenes), self._moves + 1)
        return Tape(first, parts, shape, max(world._interface.states for world in self._worlds))

    def programme(self, tape: Tape | None, shared: Mapping[str, Any]) -> Programme:
        """The episode in compiled form, for one thread. `shared` holds fields for all threads."""
        assemblies = self._assemble()
        snapshots = {recipe: assembly.snapshot() for recipe, assembly in assemblies.items()}
        ports = [world._interface.open_port() for world in self._worlds]
        parts = [world._build(port) for world, port in zip(self._worlds, ports, strict=True)]
        stages = {}
        for scene in dict.fromkeys(self._scenes):
            number = [world is scene.world for world in self._worlds].index(True)
            assembly, port, world = assemblies[scene.recipe], ports[number], scene.world
            measures = {
                n: port.measures[i : i + 1] for i, n in enumerate(world._interface.measures)
            }
            cells = measures | _cells(assembly)
            slots, sources = _truth(world, assembly)
            stages[scene] = stage = Stage(
                mind=assembly.mind,
                snapshot=snapshots[scene.recipe],
                agent_number=list(assemblies).index(scene.recipe),
                port=port,
                world_number=number,
                begin=parts[number][0],
                move=parts[number][1],
                controlled=as_indices(scene.recipe.model.controlled),
                moves=world.moves,
                trials=scene.trials,
                learning=scene.learn,
                sleep=scene.sleep,
                told_tables=as_indices(assembly.told),
                told_slots=as_indices(slots),
                told_sources=as_indices(sources),
                cells=[Cell(values=view) for view in cells.values()],
                columns=as_indices([list(self.columns).index(name) for name in cells]),
            )
            if tape:
                stage.recording, stage.recorder = True, tape.recorder(assembly, port.states)
                stage.write = write.bind(stage.recorder)
        return Programme(
            stages=[stages[scene] for scene in self._scenes],
            handover=np.zeros_like(next(iter(snapshots.values())).saved),
            steps=self._moves + 1,
            **shared,
        )


def _form(assembly: Assembly) -> tuple[Any, ...]:
    mind = assembly.mind
    return mind.marginals.shape, mind.outcomes.shape[1], mind.action_score.shape, mind.cost.shape


def _cells(assembly: Assembly) -> dict[str, Floats]:
    """The agent's own columns of the trial table."""
    mind = assembly.mind
    cells = {"surprise": mind.view("trial_surprise"), "ruled_out": mind.view("trial_ruled_out")}
    if not isinstance(assembly.recipe.inference, Exact):
        cells["unsettled"] = mind.view("trial_unsettled")
    return cells | assembly.diagnostics


def _truth(world: World, assembly: Assembly) -> tuple[Ints, Ints]:
    """The slots that the world is to set, and where in its truth it finds them."""
    blueprint, none = assembly.blueprint, np.zeros(0, np.int64)
    slots = [np.r_[slots_of(blueprint, table)] for table in assembly.told]
    sources = [world._truth_of(blueprint.tables[table]) for table in assembly.told]
    if any(len(own) != len(source) for own, source in zip(slots, sources, strict=True)):
        raise Error("The world's truth does not fit the model's counts. Use the world's own model.")
    return np.concatenate([none, *slots]), np.concatenate([none, *sources])


def _check(scene: Scene, assembly: Assembly) -> None:
    interface = scene.world._interface
    scene.world._check(scene.recipe.model)
    _truth(scene.world, assembly)
    if scene.learn and assembly.needs_success and not interface.has_success:
        raise Error("A memory rule depends on success, but this world does not say what that is.")
    if scene.sleep and not any(memory.nights for memory in assembly.mind.memories):
        raise Error("A phase ends in sleep, but no memory rule acts at night. Add habits.Sleep.")
