"""The scikit-learn estimators: they check input, call the layers below and set attributes."""
