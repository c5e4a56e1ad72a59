"""Solvers of the convex learners. Each certifies its solution with a duality gap."""
