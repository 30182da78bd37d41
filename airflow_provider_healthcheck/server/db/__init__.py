"""The provider's own tables and their migrations."""
