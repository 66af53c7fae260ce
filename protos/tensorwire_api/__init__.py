"""The contract between tensorwire's client and server: messages, op declarations and errors."""
