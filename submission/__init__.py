"""Folder in, folder out: image I/O, the budget and the ONNX runner. Never imports torch."""

import os

# ONNX Runtime uploads usage events and stores a device id unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
