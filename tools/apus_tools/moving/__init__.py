"""Tests of the ways in from an OpenStack site, against real Keystone, Swift and interpreters."""
