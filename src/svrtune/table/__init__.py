"""Mixed columns, from a file or a DataFrame, to a numeric matrix."""
