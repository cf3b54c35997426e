"""Plain types and helpers that every other layer shares."""
