"""A bot on GitHub, GitLab or Gitea as a reviewer: push a batch, open a request, wait, clean up."""
