"""A job as a graph: ranking it, exporting it, and replaying it under each order."""
