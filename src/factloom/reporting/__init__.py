"""The presentation of results: self-contained HTML reports, and terminal output."""
