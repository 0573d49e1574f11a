"""Fills the hourly stock balances that a warehouse system dropped."""
