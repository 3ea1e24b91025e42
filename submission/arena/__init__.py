"""A whole contest: every attack against every defence."""
