"""Making arrays and grids."""
