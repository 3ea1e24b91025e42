"""The one-pass generator, the folder run, and the competition: packing, validating and the arena."""
