"""Checks of the ways to deploy Apus: the packages, the image, the Compose files and the Helm chart."""
