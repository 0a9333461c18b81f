"""Columns to the scaled numbers that the solver sees."""
