"""Joining a job's small files, and dropping the records of older versions. No serial ever moves."""
