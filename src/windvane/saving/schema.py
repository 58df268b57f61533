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
    trial.outcomes                [row, modality]: -1 if not seen, -2 if soft, -3 if soft in logs
    trial.weights                 [row, outcome], of soft outcomes
    trial.actions                 [row]: joint actions
    trial.beliefs                 [row, joint state] if exact, and otherwise [row, marginal]
    trial.restarted               [row]: the belief did not follow from the one before
    trial.first_marginals, .free_energy, .surprise, .ruled_out, .unsettled, .cut_short

    memory.KEY.updates, .surprise     for each key of `memory`
    memory.KEY.NAME                   what its rule names in `Hooks.lasting`
    memory.KEY.KIND.NAME              the same, for a rule that adds no experience itself
    planner.NAME, inference.NAME      what those name in `Builder.passing` and `Builder.by_row`
"""

FORMAT, VERSION = "windvane-agent", 2
