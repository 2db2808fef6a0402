"""What is wrong with an install, and what a takeover would change."""
