"""The health checks of a running attempt: verdicts, failed pods, disruptions and readiness."""
