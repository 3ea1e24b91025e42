"""Classifiers of every kind behind one contract, each with the preprocessing that its owner uses."""
