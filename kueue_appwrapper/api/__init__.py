"""The AppWrapper API, our config, and the small languages inside them. No I/O."""
