# One image serves every command. PyTorch's Linux wheels bring CUDA's libraries, so it serves the GPU tuner too.
ARG PYTHON=3.11

# The full image has a compiler, for dependencies that have no wheel on this platform.
FROM python:${PYTHON} AS build
COPY . /source
RUN --mount=type=cache,target=/root/.cache/pip python -m venv /opt/coldcast && /opt/coldcast/bin/pip install /source

FROM python:${PYTHON}-slim
COPY --from=build /opt/coldcast /opt/coldcast
RUN useradd --create-home --uid 10001 coldcast
ENV PATH=/opt/coldcast/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/coldcast
ENTRYPOINT ["coldcast"]
CMD ["--help"]
