# docker build --target cpu --tag feint:cpu .
# docker build --target gpu --tag feint:gpu .
#
# A base needs Python 3.11 or newer, with pip. There is no ENTRYPOINT: the organisers name the script themselves.
ARG BASE=python:3.11-slim
ARG GPU_BASE=${BASE}

FROM ${BASE} AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /dist /source

FROM ${GPU_BASE} AS gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY docker/common.txt docker/gpu.txt /dist/
COPY --from=wheel /dist /dist
RUN pip install --no-cache-dir --no-deps -r /dist/gpu.txt /dist/*.whl

FROM ${BASE} AS cpu
COPY docker/common.txt docker/cpu.txt /dist/
COPY --from=wheel /dist /dist
RUN pip install --no-cache-dir --no-deps -r /dist/cpu.txt /dist/*.whl
