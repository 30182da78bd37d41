"""The rules of arrival: what to look for, what a look saw, and the verdict on it."""
