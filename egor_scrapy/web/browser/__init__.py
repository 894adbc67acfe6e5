"""A browser as a way to read a page. It has no network: its caller answers all that a page asks for."""
