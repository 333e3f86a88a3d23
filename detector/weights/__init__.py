"""Weights from elsewhere, and saved models."""
