"""The scikit-learn estimators: parameters in, and a fitted model held."""
