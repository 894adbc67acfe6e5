"""Why a URL is in a job, or is not."""
