"""The AppWrapper state machine, as pure functions from a snapshot to a status and writes."""
