"""Significance, recorded numbers, claims and figures. Import from the submodules."""
