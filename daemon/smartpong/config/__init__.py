"""Every parameter's type, range and help, and how files and overrides become a run's config."""
