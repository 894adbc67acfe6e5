"""Exact and near copies among a job's pages."""
