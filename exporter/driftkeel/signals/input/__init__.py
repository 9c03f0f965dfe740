"""Is the input broken, rather than changed?"""
