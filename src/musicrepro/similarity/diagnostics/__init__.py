"""Analyses of the votes, the folds and the predictions that the chapters display."""
