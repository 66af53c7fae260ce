"""Universal functions, and the reductions that they define."""
