"""A job's state, for the planner and for readers."""
