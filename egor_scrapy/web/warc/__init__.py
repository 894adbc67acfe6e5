"""Reading and writing WARC."""
