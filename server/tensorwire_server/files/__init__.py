"""Arrays in files under `--data-dir`: which paths a caller may use, and the three formats."""
