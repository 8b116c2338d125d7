"""Finding a root, a quantile or a response level from noisy observations."""
