# Installs feint and the pinned packages of one target: cpu, gpu or torch.
set -eu
pip install --no-cache-dir --no-deps --requirement "/dist/$1.txt" /dist/*.whl
# What nothing runs: numpy's own tests, and ONNX Runtime's tools and C library.
cd "$(python3 -c 'import sysconfig; print(sysconfig.get_path("platlib"))')"
find numpy -type d -name tests -prune -exec rm -r {} +
rm -rf onnxruntime/transformers onnxruntime/quantization onnxruntime/tools onnxruntime/capi/libonnxruntime.so.*
