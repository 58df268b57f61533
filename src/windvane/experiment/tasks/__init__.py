"""The built-in tasks, each a declaration of its roles, its world and its usual models."""

from windvane.experiment.tasks import bandit, gambling, go_no_go, reversal, two_step

BUILT_IN = {
    task.name: task
    for task in (
        bandit.BANDIT,
        bandit.TABLE,
        gambling.TASK,
        go_no_go.TASK,
        reversal.TASK,
        two_step.TASK,
    )
}
