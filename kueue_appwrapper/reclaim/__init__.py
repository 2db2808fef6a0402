"""From components' progress to the quota that is safe to give back. No I/O."""
