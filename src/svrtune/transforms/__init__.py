"""How encoded columns and the target are scaled for the solver."""
