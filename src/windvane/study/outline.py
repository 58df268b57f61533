"""What `windvane check` says about a study."""

from windvane.engine.build import Runtime
from windvane.study.reading import Study

_BYTES_PER_VALUE = 4  # about what Parquet makes of the columns of a trial


def outline(study: Study) -> str:
    """The study's first model and agent, and the size of the whole run."""
    first = study.simulations[0]
    names = getattr(first.agent._config, "names", [""])
    trials = study.episodes * sum(simulation.trials for simulation in study.simulations)
    moves = study.episodes * sum(
        phase.trials * phase.world.moves for each in study.simulations for phase in each.phases
    )
    listed = [level.policies for each in study.simulations for level in each.agent._runtime.levels]
    policies = max((len(found.actions) for found in listed if found), default=0)
    lines = [f"{study.title}: no faults found.", ""]
    if len(study.conditions) > 1:
        lines.append(f"First condition: {study.conditions[0]}")
    for name, level in zip(names, first.agent._runtime.levels, strict=True):
        lines += [f"Level {name}"] * bool(name) + _described(level)
    lines += [
        "",
        f"Conditions: {len(study.conditions):,}, of {study.episodes:,} episodes each",
        f"Trials:     {trials:,}, with {moves:,} moves"
        + (f" and up to {policies:,} policies a move" if policies else ""),
        f"Disk:       about {1 + trials * len(first.columns) * _BYTES_PER_VALUE / 2**20:,.0f} MB",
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
            f"  learns      {own.name}: {', '.join(r.kind or 'your own rule' for r in own.rules)}"
            for own in level.rule_sets
        ),
    ]
