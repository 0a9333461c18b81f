"""How good a model really is: its error on unseen rows, baselines, and what to warn of."""
