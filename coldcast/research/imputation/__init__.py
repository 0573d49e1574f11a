"""The imputation paper's comparison, on one SKU."""
