"""The mean-field filter, and what all schemes do with one marginal per factor."""
