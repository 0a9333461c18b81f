"""Popov and Sautin's comparison of searches: on their test functions, and on any table."""
