"""Putting an AppWrapper around existing manifests. No I/O."""
