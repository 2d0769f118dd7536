"""The exact minimum spanning tree under mutual reachability."""
