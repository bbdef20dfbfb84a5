"""Runs the manual's commands from its pages. docs/testing.md says how to cover a new page."""
