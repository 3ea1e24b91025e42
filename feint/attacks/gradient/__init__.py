"""The methods that take gradients, which need PyTorch."""
