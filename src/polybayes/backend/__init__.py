"""All that touches PyMC, PyTensor and nutpie."""
