"""The PyTorch device: tensors whose storage is an array on the server."""
