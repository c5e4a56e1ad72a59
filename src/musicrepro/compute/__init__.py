"""Parallel execution, progress display and the on-disk cache of experiments."""
