"""Demand forecasts and stock estimates for cold-chain warehouses."""
