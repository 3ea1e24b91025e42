"""What every kind of training shares: the loop, the dataset, checkpoints and several processes."""
