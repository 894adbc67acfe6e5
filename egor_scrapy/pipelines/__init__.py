"""Item pipelines: write a page's records, then report its visit."""
