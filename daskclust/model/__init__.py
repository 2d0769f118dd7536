"""The fitted model: what it holds, how it labels rows and numbers clusters, and its file."""
