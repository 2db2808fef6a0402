"""The defaulting and validating webhooks: their server, and the checks that need the cluster."""
