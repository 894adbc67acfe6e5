"""Bytes on disk: the known list, the journal, the streams and the job's manifest."""
