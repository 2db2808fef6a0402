"""The AppWrapper controller: the thin shell around `lifecycle` that observes and applies."""
