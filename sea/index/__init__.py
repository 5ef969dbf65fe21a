"""What makes routing fast: each skill's terms and vectors, and their caches."""
