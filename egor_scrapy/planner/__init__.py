"""The half of a crawl that owns the known list and decides what is fetched."""
