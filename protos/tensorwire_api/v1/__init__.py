"""The messages of `tensorwire.v1`. `make generate` writes the stubs from the .proto files."""
