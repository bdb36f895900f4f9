"""Records facts inside the user's process. The only package that imports torch."""
