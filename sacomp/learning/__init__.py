"""Reinforcement learning and bandits."""
