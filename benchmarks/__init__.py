"""Reproduces the figures in the docs, against a generated web on loopback."""
