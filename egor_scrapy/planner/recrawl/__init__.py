"""Keeping a job fresh: which fetched pages are due again, and which the collection keeps."""
