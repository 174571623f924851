"""Homework: writing it, grading a submission in a sandbox, and marking a class."""
