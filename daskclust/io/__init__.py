"""Reading tables, turning columns into features, and storing results."""
