"""From the spanning tree to clusters, and to the exemplars that predict them."""
