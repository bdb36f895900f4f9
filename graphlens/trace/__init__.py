"""The stored form of a run: record types, their writer and their reader."""
