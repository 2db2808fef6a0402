"""The admission webhooks: their server, and the checks that need the cluster."""
