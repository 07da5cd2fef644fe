"""The parts of bisecting.py."""
