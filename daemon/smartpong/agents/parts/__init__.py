"""The functions and classes that the learners call."""
