std = "luajit"
-- The harness defines `config` and `is_behind`, and Envoy calls the hooks.
read_globals = { "config", "is_behind" }
globals = { "envoy_on_request", "envoy_on_response" }
