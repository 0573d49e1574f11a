"""Simulated data of many kinds, from which the shipped weights learn."""
