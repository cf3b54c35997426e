"""Regression classes, and mappings between the models of two languages."""
