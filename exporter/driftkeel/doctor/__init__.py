"""Checks each link of a live installation, from the sources to the pager."""
