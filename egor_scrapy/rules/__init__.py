"""Pure decisions: URL form, scope, traps, robots, politeness, reading a page."""
