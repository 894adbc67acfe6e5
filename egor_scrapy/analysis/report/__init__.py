"""`egor report`: `findings` analyses a job, and `page` renders the result as one HTML file."""
