"""Proof of replay: stored pages are opened in the browser, which is answered from the job alone."""
