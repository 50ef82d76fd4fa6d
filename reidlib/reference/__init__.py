"""Slow, literal transcriptions of the papers, against which the fast code is checked."""
