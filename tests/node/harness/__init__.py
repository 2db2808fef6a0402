"""Builds and runs a real node. `docs/node-test.md` describes it."""
