"""Retunes the forecaster by Bayesian optimisation, and decides whether the result goes live."""
