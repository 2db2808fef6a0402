"""One pure function per phase: a snapshot and the time in, a status and writes out. No I/O."""
