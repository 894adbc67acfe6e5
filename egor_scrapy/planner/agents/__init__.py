"""The planner's part in a crawl by several agents: which sites are its own, and what it tells the others."""
