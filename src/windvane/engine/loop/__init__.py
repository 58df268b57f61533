"""The one loop over a table of trials: seats, in a world or against a record."""
