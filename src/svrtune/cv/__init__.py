"""Cross-validation: rows, folds, scores, and the engine that evaluates candidates."""
