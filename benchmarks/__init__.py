"""Measuring attacks and defences, and reporting on them."""
