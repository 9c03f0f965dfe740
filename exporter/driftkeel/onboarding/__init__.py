"""A first config, drafted from a data file or a counter."""
