"""Minimising a function from its values alone."""
