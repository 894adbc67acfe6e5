"""Egor: a batch web crawler on Scrapy."""
