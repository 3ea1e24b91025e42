"""Running other people's code, confined."""
