"""Each skill's folder under skill-memory/: state, log and versions."""
