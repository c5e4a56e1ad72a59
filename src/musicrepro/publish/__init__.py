"""Run the notebooks, build the site, and compare the numbers."""
