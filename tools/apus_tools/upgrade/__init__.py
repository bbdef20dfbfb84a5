"""Upgrading from the first release, and the fixtures of each format."""
