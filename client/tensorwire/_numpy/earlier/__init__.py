"""Functions in their released forms, each of which holds until its chapter has the name."""
