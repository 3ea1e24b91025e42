"""The purifier: the generator's network, trained to undo attacks."""
