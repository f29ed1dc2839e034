std = "luajit"
-- The harness defines it ahead of the script.
read_globals = { "config" }
