"""The model file, and models in other programs' formats."""
