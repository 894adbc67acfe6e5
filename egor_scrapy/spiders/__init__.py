"""Egor's spiders."""
