"""Adversarial Pixel SurrogateTrainer (Malik et al., 2022): attacks from an autoencoder, with no classifier."""
