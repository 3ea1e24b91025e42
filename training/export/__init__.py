"""From PyTorch to ONNX files."""
