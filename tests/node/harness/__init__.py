"""Builds and runs a real node. `docs/developers/testing.md` describes it."""
