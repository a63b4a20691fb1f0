"""What a query is worth, and which to ask."""
