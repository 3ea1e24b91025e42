"""Scoring folders of adversarial images on models behind defences."""
