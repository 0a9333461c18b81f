"""A model as one C99 file, with its preprocessing inside."""
