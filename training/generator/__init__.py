"""The generator: its network, losses, robust-enhance and ensemble."""
