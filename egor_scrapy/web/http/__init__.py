"""An HTTP/1.1 client that keeps each reply byte for byte."""
