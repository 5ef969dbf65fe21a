"""The store as plain files in the home. Only `sea.store` may import this package."""
