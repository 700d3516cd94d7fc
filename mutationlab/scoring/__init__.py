"""Turn a key and saved reviews into verdicts, figures and statistics."""
