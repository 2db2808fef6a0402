"""From a wrapper's spec to what is charged and what is created. No I/O."""
