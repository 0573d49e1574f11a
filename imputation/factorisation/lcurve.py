"""The L-curve: the log of a fit's misfit against the log of its penalised part, as the regularisation grows."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array


@dataclass(frozen=True, kw_only=True)
class LCurve:
    """Norms are (strengths, ...): any further axes hold separate curves."""

    strength: Array  # (strengths,), ascending
    misfit: Array
    penalty: Array

    def corner(self) -> Array:
        """Where the curvature (a' b'' - a'' b') / (a'^2 + b'^2)^1.5 is greatest, for cubic splines a, b of the logs."""
        from scipy.interpolate import CubicSpline  # slow to load, and orders alone never need it

        knots = np.log(self.strength)
        spline = CubicSpline(knots, np.log(np.stack([self.misfit, self.penalty]) + 1e-9), axis=1, bc_type="natural")
        fine = np.linspace(knots[0], knots[-1], 101)
        (a1, b1), (a2, b2) = spline(fine, 1), spline(fine, 2)
        curvature = (a1 * b2 - a2 * b1) / (a1**2 + b1**2 + 1e-6) ** 1.5
        return np.asarray(np.exp(fine[curvature.round(6).argmax(0)]))
