"""`coldcast study`: the papers' comparisons, rerun on a user's own data. The product itself uses none of this."""
