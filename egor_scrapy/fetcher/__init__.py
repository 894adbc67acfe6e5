"""The half of a crawl that takes batches, paces their requests, and reports visits."""
