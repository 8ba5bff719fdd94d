"""The fault run: a real fleet under a seeded schedule of faults. See docs/guarantees.md."""
