"""Lessons: their files, a learner's way through one, and the verdict on a guess. No widgets."""
