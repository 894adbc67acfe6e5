"""Making one ordinary job of several, such as the folders of agents."""
