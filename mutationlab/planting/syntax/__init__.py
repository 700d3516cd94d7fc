"""Analysis that the engine and the bundled defect classes share. Not a public interface."""
