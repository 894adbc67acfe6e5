"""Hosts and directories that copy each other."""
