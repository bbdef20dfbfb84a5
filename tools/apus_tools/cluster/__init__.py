"""Clusters of Apus on one machine: running them, measuring them, and trying them under faults."""
