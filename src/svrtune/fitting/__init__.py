"""One target from start to end: the search, its error on unseen rows, and its intervals."""
