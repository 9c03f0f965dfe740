"""Typed, frozen, strict settings."""
