"""ONNX rewriting, free of PyTorch so that it also runs on the board."""
