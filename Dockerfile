# docker build --target cpu --tag feint:cpu .
# docker build --target gpu --tag feint:gpu .
# docker build --target torch --tag feint:torch .
#
# A base needs Python 3.11 or newer, with pip. There is no ENTRYPOINT: the organisers name the script themselves.
ARG BASE=python:3.11-slim
ARG GPU_BASE=${BASE}

FROM ${BASE} AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /dist /source && cp /source/docker/* /dist

FROM ${GPU_BASE} AS gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=from=wheel,source=/dist,target=/dist sh /dist/install.sh gpu

FROM ${GPU_BASE} AS torch
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=from=wheel,source=/dist,target=/dist sh /dist/install.sh torch

FROM ${BASE} AS cpu
RUN --mount=from=wheel,source=/dist,target=/dist sh /dist/install.sh cpu
