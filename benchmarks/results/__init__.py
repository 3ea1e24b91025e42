"""The measured results that the manual shows."""
