"""A small classifier, and data for it: which points of a square lie inside a circle?"""

import torch


def classifier() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))


def points(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = 2 * torch.rand(count, 2, generator=torch.Generator().manual_seed(seed)) - 1
    return inputs, (inputs.norm(dim=1) < 0.8).long()
