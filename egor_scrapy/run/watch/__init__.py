"""`egor watch`: subscriptions, the passes that revisit their pages, and the delivery of changes."""
