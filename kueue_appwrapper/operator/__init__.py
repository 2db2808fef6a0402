"""The running process: wiring, controllers, webhook server, metrics and probes."""
