"""Questions about Python code. `mutationlab.syntax` offers them to defect classes."""
