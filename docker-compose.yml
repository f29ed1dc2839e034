# Serves one scenario to an Envoy, to try with curl. Saving the scenario's files changes the running chain.
#
#   cargo run --release -- image    # first: without it, docker-compose 1.29 looks for the image in a registry
#   docker compose up
#   curl -i -H 'authorization: Bearer test' http://127.0.0.1:10000/mcp
services:
  serve:
    image: &image ${CHAINPROOF_COMPOSE_IMAGE:-chainproof:local}
    pull_policy: never
    command: [chainproof, serve, /scenarios/mixed-sort/rag-mcp.yaml, --listen, "0.0.0.0:10000"]
    volumes:
      - ./scenarios:/scenarios:ro
    # Envoy's port: a network namespace's ports are published by the service that owns it.
    ports:
      - "127.0.0.1:${CHAINPROOF_PORT:-10000}:10000"

  envoy:
    image: *image
    pull_policy: never
    command: [envoy, --config-path, /bootstrap.yaml, --disable-hot-restart, --concurrency, "1", --log-level, warn]
    volumes:
      - ./envoy-configs/bootstrap.yaml:/bootstrap.yaml:ro
    # The ADS server and the upstream then stay on a loopback that only these two share.
    network_mode: service:serve
    depends_on: [serve]
