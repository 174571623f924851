"""The modules that run inside the sandbox. Their relative imports hold there too."""
