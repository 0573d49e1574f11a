"""From order lines to days and weeks of demand."""
