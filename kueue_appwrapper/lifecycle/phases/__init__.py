"""One function for each phase. Each takes a snapshot and returns a Decision."""
