"""Questions, criteria, growth and merging. Arrays in, arrays out: no files."""
