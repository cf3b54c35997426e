"""From features and alignments to per-state statistics."""
