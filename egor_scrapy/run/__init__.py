"""Puts one crawl together: its settings, its start and its end."""
