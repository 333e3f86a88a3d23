"""Scores and analyses of detections."""
