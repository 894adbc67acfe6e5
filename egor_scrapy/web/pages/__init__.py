"""Reading pages, sitemaps and feeds."""
