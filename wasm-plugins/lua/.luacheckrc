std = "luajit"
-- The harness defines `config`, `is_behind` and `mcp`, and Envoy calls the hooks.
read_globals = { "config", "is_behind", "mcp" }
globals = { "envoy_on_request", "envoy_on_response" }
