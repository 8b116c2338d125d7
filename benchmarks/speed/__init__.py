"""Timed jobs: each module yields its own from ``jobs()``."""
