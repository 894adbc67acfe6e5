"""--skip-mirrors: noticing mirrors during a crawl, from the Visits alone."""
