"""Training generators, purifiers and APR surrogates, and exporting them."""
