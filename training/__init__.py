"""All that needs gradients: the model zoo, networks, losses, the training loop and export."""
