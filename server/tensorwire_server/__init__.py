"""The tensorwire server. Its public surface is the `tensorwire-server` command and the RPCs."""
