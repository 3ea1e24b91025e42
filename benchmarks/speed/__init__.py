"""The speed benchmark. It runs in a checkout, on Linux."""
