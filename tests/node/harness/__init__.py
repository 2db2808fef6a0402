"""Builds and runs a real node. `docs/developers/node-test.md` describes it."""
