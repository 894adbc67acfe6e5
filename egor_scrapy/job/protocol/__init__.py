"""What a planner and a fetcher say to each other."""
