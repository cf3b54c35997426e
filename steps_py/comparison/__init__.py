"""Methods, sizes and existing trees side by side, on held-out speakers."""
