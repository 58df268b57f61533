"""Search, intervals, evidence and groups, from a batched log-likelihood alone."""
