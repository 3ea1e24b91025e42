"""Folder in, folder out: image I/O, the budget and the ONNX runner. Never imports torch."""
