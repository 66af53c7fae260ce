"""Who owns which tensors: identities with their names, and sessions with their ids."""
