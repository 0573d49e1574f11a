"""The forecasting paper's comparison, on one series."""
