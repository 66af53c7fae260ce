"""Everything that touches the network, or another process."""
