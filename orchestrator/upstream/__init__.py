"""The shared bare repository, and the one writer of its branch."""
