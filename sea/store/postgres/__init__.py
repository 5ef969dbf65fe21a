"""The store of a fleet, in PostgreSQL."""
