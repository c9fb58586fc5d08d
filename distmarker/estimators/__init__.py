"""scikit-learn estimators over the workflows."""
