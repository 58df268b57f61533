"""Models of a participant: the contract, agents with free parameters, and their rivals."""
