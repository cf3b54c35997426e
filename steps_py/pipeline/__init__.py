"""The work behind each command: settings, stages and artifacts."""
