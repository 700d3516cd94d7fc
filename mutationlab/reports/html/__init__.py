"""report.html: one file that asks for nothing."""
