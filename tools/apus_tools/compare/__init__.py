"""Apus and its peers, side by side."""
