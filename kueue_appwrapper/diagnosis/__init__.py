"""Turns objects read from a cluster into the command line's reports. Nothing here does I/O."""
