"""The attack contract, the registry of methods, and one file for each method."""
