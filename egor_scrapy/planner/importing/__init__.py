"""Taking the records of WARC files into a job, as if its own crawl had made them."""
