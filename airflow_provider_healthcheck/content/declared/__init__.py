"""The declared checks: their expression language, and how they run on tables and on files."""
