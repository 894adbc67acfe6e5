"""From the bytes of a document to its text, a file for each family of formats."""
