"""A Kueue external framework for AppWrappers. No Python name in this package is public."""
