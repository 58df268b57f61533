"""What `windvane check` says about a study."""

from windvane.study.reading import Study

_BYTES_PER_VALUE = 4  # about what Parquet makes of the columns of a trial


def outline(study: Study) -> str:
    """The study's first model and agent, and the size of the whole run."""
    first = study.simulations[0]
    agent, model = first.agent, first.agent.model
    trials = study.episodes * sum(simulation.trials for simulation in study.simulations)
    moves = study.episodes * sum(
        phase.trials * phase.world.moves for each in study.simulations for phase in each.phases
    )
    listed = [each.agent._runtime.policies for each in study.simulations]
    policies = max((len(found.actions) for found in listed if found), default=0)
    rules = {rule_set.name: rule_set.rules for rule_set in agent._runtime.rule_sets}
    lines = [f"{study.title}: no faults found.", ""]
    if len(study.conditions) > 1:
        lines.append(f"First condition: {study.conditions[0]}")
    lines += [
        f"  factors     {', '.join(f'{axis.name} ({len(axis):,})' for axis in model.factors)}",
        f"  modalities  {', '.join(f'{axis.name} ({len(axis):,})' for axis in model.modalities)}",
        f"  actions     {len(model._joint_actions):,}",
        f"  inference   {agent.inference.kind}",
        f"  planner     {agent.planner.kind}",
        *(
            f"  learns      {name}: {', '.join(rule.kind or 'your own rule' for rule in chain)}"
            for name, chain in rules.items()
        ),
        *(f"  under       {level.config.model!r}" for level in agent._runtime.levels[-2::-1]),
        "",
        f"Conditions: {len(study.conditions):,}, of {study.episodes:,} episodes each",
        f"Trials:     {trials:,}, with {moves:,} moves"
        + (f" and up to {policies:,} policies a move" if policies else ""),
        f"Disk:       about {1 + trials * len(first.columns) * _BYTES_PER_VALUE / 2**20:,.0f} MB",
    ]
    return "\n".join(lines)
