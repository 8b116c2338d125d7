"""sacomp beside its peers."""
