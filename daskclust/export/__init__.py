"""A model in forms that other tools read: SQL, rules and GeoJSON."""
