"""Turns findings and analyses into text, JSON, pictures and pages."""
