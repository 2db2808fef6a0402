"""Judging a running attempt: its verdicts, failed pods, disruptions and readiness."""
