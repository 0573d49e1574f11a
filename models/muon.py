"""Muon: momentum, orthogonalised for each matrix. It pretrains in far fewer steps than Adam.

The method and its coefficients are those that torch.optim.Muon documents, but that works in bfloat16, which most CPUs
only emulate.
"""

import torch
from torch import Tensor


class Muon:
    def __init__(self, matrices: list[Tensor]) -> None:
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self._momenta.items():
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 0.05)
            direction = _orthogonal(matrix.grad.lerp(momentum, 0.95))
            # Scaled to the size of Adam's steps, so that the two share a rate.
            matrix.mul_(1 - 0.05 * rate).sub_(direction, alpha=rate * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
