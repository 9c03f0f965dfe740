"""Is the window's output unlike the baseline's?"""
