"""Runs pods' commands as local processes, with the machine's programs in place of the image."""
