# Build from the repository's root:
#   docker build -f deploy/Dockerfile -t redline .
# For GPU hosts, add redline to the engine's image:
#   docker build -f deploy/Dockerfile -t redline-vllm --target gpu-host --build-arg ENGINE_IMAGE=vllm/vllm-openai:TAG .
ARG NODE_IMAGE=node:20-bookworm-slim
ARG ENGINE_IMAGE=${NODE_IMAGE}

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/redline
COPY package.json package-lock.json ./
RUN npm ci --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
COPY examples examples
RUN npm run build \
  && npm prune --omit=dev --no-audit --no-fund \
  && rm -r src tsconfig.json \
  && mkdir bin \
  && ln -s ../dist/cli/main.js bin/redline \
  && cp /usr/local/bin/node bin/node

# Any image with glibc and util-linux, as those based on Debian or Ubuntu are. The build fails here on one without.
FROM ${ENGINE_IMAGE} AS gpu-host
COPY --from=build /opt/redline /opt/redline
ENV PATH=/opt/redline/bin:${PATH}
RUN flock --version && prlimit --version && redline worker --help
# An engine's own check would ask a server that runs only during a trial.
HEALTHCHECK NONE
ENTRYPOINT ["redline"]
CMD ["worker", "--role", "host", "--store", "/var/lib/redline"]

FROM ${NODE_IMAGE} AS control
# Temporal's native client reads the system's CA certificates, which the slim image lacks.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates util-linux \
  && rm -r /var/lib/apt/lists/* \
  && install --directory --owner node --group node /var/lib/redline
COPY --from=build /opt/redline /opt/redline
ENV PATH=/opt/redline/bin:${PATH}
USER 1000:1000
WORKDIR /var/lib/redline
ENTRYPOINT ["redline"]
CMD ["worker", "--role", "control", "--store", "/var/lib/redline"]
