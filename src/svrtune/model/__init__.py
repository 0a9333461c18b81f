"""A fitted model: its predictor, its intervals, and the records of its fit."""
