"""Input defences, on numpy and pillow. Never imports torch."""
