"""What the clusters are like: reductions and a bounded sample, and the descriptions drawn from them."""
