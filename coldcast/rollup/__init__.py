"""The one place that looks across SKUs."""
