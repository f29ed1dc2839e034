# The image of `--image local`. The harness fills root/ with the pinned Envoy, itself, and the libraries that they load.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin
