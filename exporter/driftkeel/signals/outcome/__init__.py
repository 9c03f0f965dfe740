"""Have predictions got worse?"""
