"""What a saved agent holds. Nothing here may change without a new version and an upgrade.

The document has the `format` and its `version`, the arguments of `Agent` as `config`, and a
`state` of arrays by name. A single number is an array of length one. A marginal vector has all the
factors' states end to end. Slots are the learned entries: table by table, in the order of the keys
of `memory` and then by kind; within a table by column, and then by row.

The state of an agent that has never been stepped is only its `seed`. Otherwise it also has:

    stream                        the position of the SplitMix64 stream, unless it is at `seed`
    counts, pinned                [slot]; pinned is negative where a count can be learned
    experience                    [slot], not yet handed to the rules
    trials                        from which it has learned
    carried, has_carried          the marginals that persistent factors take into the next trial

    trial.step, trial.observed    moves made, and whether the last one's outcome has been seen
    trial.row, trial.wrapped      the step's row, which starts again in a trial of no known length
    trial.prior, .prior_given     marginals of the first states, and whether they were set
    trial.outcomes                [row, modality]: -1 if not seen, -2 if soft, -3 if soft in logs,
                                  -4 if a likelihood from the level below
    trial.weights                 [row, outcome], of soft outcomes
    trial.actions                 [row]: joint actions
    trial.beliefs                 [row, joint state] if exact, and otherwise [row, marginal]
    trial.restarted               [row]: the belief did not follow from the one before
    trial.first_marginals, .free_energy, .surprise, .ruled_out, .unsettled, .cut_short

    memory.KEY.updates, .surprise     for each key of `memory`
    memory.KEY.withheld               [its slot]: with every="choice", the change to come
    memory.KEY.NAME                   what its rule names in `Hooks.lasting`
    memory.KEY.KIND.NAME              the same, for a rule that adds no experience itself
    habits.NAME.trace                 [context, 1, action], [context, last, action], or for staying
                                      [context, 1, 1], less 1/2
    habits.NAME.last                  [context, action]: the chance that it was the last there
    reference.MODALITY.point, .shift  the reference point, and the same less its start
    practice.trials                   those that count towards the precision
    planner.NAME, inference.NAME      what those name in `Builder.passing` and `Builder.by_row`

A rule of the user's is stored as its settings and parameters, without its functions. A planner
of the user's is stored as its function's `name` and its `parameters`.

A hierarchy's `config` has its `levels` from the top down, their `names`, and the `joins` between
them. Its state has each level's under that level's name, the whole's `trial.step`, `.observed` and
tallies, and for each level

    level.running, .has_run           whether it is in a trial, and has ended one in the whole's
    level.left_off                    the marginals on which that ended
    level.last, .held, .held_weights  its latest outcomes, and those kept to open its next trial
    links.prior, links.KIND.N         the joint prior and the tables that came from above
    trial.coupling                    what the marginal prior leaves out, where links are several
"""

FORMAT, VERSION = "windvane-agent", 3
