"""Where to look for C, ε and the width, and in what order."""
