"""The carriers that take batches to fetchers and bring visits back."""
