"""The methods that the paper compares. Each fills a matrix of (hours, sites) that has NaN where it was not read."""
