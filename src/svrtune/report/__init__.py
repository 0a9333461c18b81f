"""A model in words and pictures."""
