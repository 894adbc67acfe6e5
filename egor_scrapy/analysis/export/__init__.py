"""Writing the pages of a job as rows: their fields, the processes that read them, and the formats."""
