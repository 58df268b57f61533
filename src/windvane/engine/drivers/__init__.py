"""What feeds the step: a world, a record, or a caller."""
