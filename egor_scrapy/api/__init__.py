"""`Crawler`: a crawl in a background thread of another program."""
