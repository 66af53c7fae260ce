"""The SDK's typed functions, which `make generate` writes from the op declarations."""
