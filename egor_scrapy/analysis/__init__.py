"""Reading a job: its text, its graph, and what can be learnt from them."""
