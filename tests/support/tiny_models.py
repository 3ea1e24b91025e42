"""Classifiers small enough to reason about, and to train against in a second."""

import torch
from torch import nn


class ByColour(nn.Module):
    def forward(self, images):
        return 10 * images.mean((2, 3)).flip(1)


def small_cnn(seed=0, classes=10):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        layers = [nn.Conv2d(3, 8, 5, 2), nn.BatchNorm2d(8), nn.Tanh(), nn.Conv2d(8, 16, 3, 2), nn.Tanh()]
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(64, classes))
