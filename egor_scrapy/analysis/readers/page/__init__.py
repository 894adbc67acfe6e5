"""A web page as blocks, from which its text, main text and Markdown all follow."""
