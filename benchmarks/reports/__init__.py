"""Reports as tables, JSON, CSV and HTML."""
