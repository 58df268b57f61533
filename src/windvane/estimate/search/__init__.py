"""One participant and one model: the best parameters, and their uncertainty."""
