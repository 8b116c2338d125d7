"""Closed forms and exact moment recursions. Nothing here runs an algorithm."""
