"""Ablations and their statistics."""
