"""Greedy fits of models with more candidate terms than observations."""
