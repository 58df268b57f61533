"""What `windvane check` says about a study."""

from windvane.engine.build import Runtime
from windvane.study.reading import Study

_MOST_PLAYERS = 4  # that are described
_BYTES_PER_VALUE = 4  # about what Parquet makes of the columns of a trial


def outline(study: Study) -> str:
    """The study's first model and agent, and the size of the whole run."""
    first = study.simulations[0]
    trials = study.episodes * sum(simulation.trials for simulation in study.simulations)
    moves = study.episodes * sum(
        phase.trials * phase.world.moves for each in study.simulations for phase in each.phases
    )
    agents = [agent for each in study.simulations for agent in each.agents.values()]
    listed = [level.policies for agent in agents for level in agent._runtime.levels]
    policies = max((len(found.actions) for found in listed if found), default=0)
    values = trials * len(first.columns) * len(first.players)
    lines = [f"{study.title}: no faults found.", ""]
    if len(study.conditions) > 1:
        lines.append(f"First condition: {study.conditions[0]}")
    for number, player in enumerate(first.players[:_MOST_PLAYERS]):
        lines += [f"Player {number} of {len(first.players):,}"] * (len(first.players) > 1)
        if number not in first.agents:
            lines.append(f"  {player!r}")
            continue
        for name, level in first.agents[number]._levels().items():
            lines += [f"Level {name}"] * bool(name) + _described(level._runtime)
    lines += [
        "",
        f"Conditions: {len(study.conditions):,}, of {study.episodes:,} episodes each",
        f"Trials:     {trials:,}, with {moves:,} moves"
        + (f" and up to {policies:,} policies a move" if policies else ""),
        f"Disk:       about {1 + values * _BYTES_PER_VALUE / 2**20:,.0f} MB",
    ]
    return "\n".join(lines)


def _described(level: Runtime) -> list[str]:
    config, model = level.config, level.config.model
    return [
        f"  factors     {', '.join(f'{axis.name} ({len(axis):,})' for axis in model.factors)}",
        f"  modalities  {', '.join(f'{axis.name} ({len(axis):,})' for axis in model.modalities)}",
        f"  actions     {len(model._joint_actions):,}",
        f"  inference   {config.inference.kind}",
        f"  planner     {config.planner.kind}",
        *(
            f"  learns      {rule_set.name}: "
            f"{', '.join(r.kind or 'your own rule' for r in rule_set.rules)}"
            for rule_set in level.rule_sets
        ),
    ]
