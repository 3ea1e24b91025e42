"""Errors, safe writing, seeding, format versions, and the cores and devices that work runs on."""

import os

# ONNX Runtime uploads usage events and stores a device id unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
