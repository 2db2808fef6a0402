"""Defaulting and validation, shared by the webhook, the reconciler and the command line. No I/O."""
