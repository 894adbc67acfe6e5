"""`egor report`: `findings` studies a job, and `page` sets that out as one HTML file."""
