"""The main job: read, fit, and write labels, model and report."""
