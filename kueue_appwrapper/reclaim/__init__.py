"""Works out from the components' progress how much quota is safe to give back. No I/O."""
