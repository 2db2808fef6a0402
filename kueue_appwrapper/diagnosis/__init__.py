"""What the command line says about wrappers and installs, from what it has read. No I/O."""
