"""The targeted generator: one repeating tile for each class."""
