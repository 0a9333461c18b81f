"""Files of every supported kind to tables, and back."""
