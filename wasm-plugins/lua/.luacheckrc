std = "luajit"
-- The harness defines `config`, and Envoy calls the hooks.
read_globals = { "config" }
globals = { "envoy_on_request", "envoy_on_response" }
