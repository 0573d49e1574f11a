"""What the warehouses of one SKU tell of each other: graph-regularised factors, with an L-curve for the penalty."""
