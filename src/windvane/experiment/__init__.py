"""An experiment's trials, the one reader that makes them, and the tasks that it can be told of."""
