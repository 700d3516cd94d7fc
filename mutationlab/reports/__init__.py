"""Renderers for the terminal, Markdown, SVG and HTML. They compute no figure."""
