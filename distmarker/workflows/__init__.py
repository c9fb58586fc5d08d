"""One module per job. Commands, estimators and study files all call these."""
