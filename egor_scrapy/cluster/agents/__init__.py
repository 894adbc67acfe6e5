"""Identical agents that share a crawl's sites among them. protocol.pml is a model of what they do."""
