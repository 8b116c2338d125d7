"""Recursive estimation and control of linear models."""
