"""Starts the user's process, and outlives it."""
