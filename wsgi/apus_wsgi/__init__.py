"""Runs a paste pipeline of Swift middleware for Apus. See docs/wsgi.md."""

from .app import app_factory

__all__ = ["app_factory"]
