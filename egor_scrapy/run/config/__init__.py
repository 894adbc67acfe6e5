"""Settings and arguments: what they are, and reading them into plain values."""
