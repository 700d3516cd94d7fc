"""Subprocesses, the sandbox, git, worker pools and files."""
