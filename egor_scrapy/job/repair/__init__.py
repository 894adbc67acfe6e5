"""Checking a job, and rebuilding a damaged one."""
