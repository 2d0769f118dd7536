"""The clustering methods, one folder each, and the registry that lists them."""
