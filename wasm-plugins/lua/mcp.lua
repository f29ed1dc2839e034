-- Answers the requests that one of Higress's two MCP filters would answer (H72, H73). It runs behind the tracer that
-- stands in for that filter. The harness puts `local mcp = {…}` in front of this text.

---@class Rule
---@field domain string
---@field path string
---@field kind string how `path` is compared
---@field upstream string
---@field policy string|nil for a regular expression, its name in the filter in front that evaluates it

---@class Server
---@field domains string[]
---@field path string
---@field username string|nil
---@field password string|nil

---@class Request
---@field handle table
---@field method string
---@field host string without its port
---@field path string decoded, and without its query
---@field query string

local SESSION_ID = "00000000-0000-4000-8000-000000000000"
local JSON = "application/json"

---@param text string
---@param start string
---@return boolean
local function starts_with(text, start)
  return text:sub(1, #start) == start
end

---@param text string
---@param ending string
---@return boolean
local function ends_with(text, ending)
  return ending == "" or text:sub(-#ending) == ending
end

---@param handle table
---@return Request|nil request nil for a path that is no URL's, which both filters let pass
local function read(handle)
  local headers = handle:headers()
  local path, query = (headers:get(":path") or ""):match("^([^?#]*)%??([^#]*)")
  if path:gsub("%%%x%x", ""):find("%", 1, true) then
    return nil
  end
  local decoded = path:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end)
  local host = (headers:get(":authority") or ""):gsub(":[^:%]]*$", "")
  return { handle = handle, method = headers:get(":method"), host = host, path = decoded, query = query }
end

---@param request Request
---@param status string
---@param body string
---@param headers table<string, string>|nil
local function answer(request, status, body, headers)
  local all = headers or {}
  all[":status"] = status
  all["content-type"] = all["content-type"] or (body ~= "" and "text/plain" or nil)
  request.handle:respond(all, body)
end

---Waits for all of it, as both filters do.
---@param request Request
---@return string|nil
local function whole_body(request)
  local body = request.handle:body()
  return body and body:getBytes(0, body:length())
end

---@param pattern string
---@param host string
---@return boolean
local function has_host(pattern, host)
  if starts_with(pattern, "*") then
    return ends_with(host, pattern:sub(2))
  elseif ends_with(pattern, "*") then
    return starts_with(host, pattern:sub(1, -2))
  end
  return host == pattern
end

---@param rule Rule
---@param request Request
---@return boolean
local function has_path(rule, request)
  local path = request.path
  if rule.path == "" then
    return true
  elseif rule.policy then
    local evaluated = request.handle:streamInfo():dynamicMetadata():get("envoy.filters.http.rbac")
    return evaluated ~= nil and evaluated[mcp.regex_result] == rule.policy
  end
  return (rule.kind == "exact" and path == rule.path)
    or (rule.kind == "prefix" and starts_with(path, rule.path))
    or (rule.kind == "suffix" and ends_with(path, rule.path))
    or (rule.kind == "contains" and path:find(rule.path, 1, true) ~= nil)
end

---@param request Request
---@return string|nil upstream that of the first rule that matches. With no rules, every request matches and has none
local function matched_upstream(request)
  for _, rule in ipairs(mcp.rules) do
    if has_host(rule.domain, request.host) and has_path(rule, request) then
      return rule.upstream
    end
  end
  return #mcp.rules == 0 and "" or nil
end

---A user's own settings, as if none were stored.
---@param request Request
local function serve_user_config(request)
  if request.handle:headers():get("x-envoy-internal") ~= "true" then
    answer(request, "403", "")
  elseif request.method == "GET" or whole_body(request) then
    local is_allowed = request.method == "GET" or request.method == "POST"
    answer(request, is_allowed and "200" or "405", "{}", { ["content-type"] = JSON })
  end
end

---The real stream stays open after this first event.
---@param request Request
local function open_stream(request)
  if not mcp.has_redis then
    return answer(request, "200", "Redis is not enabled, SSE connection is not supported")
  end
  local endpoint = request.path:sub(1, -#mcp.sse_suffix - 1):gsub("[%c%s]", function(character)
    return ("%%%02X"):format(character:byte())
  end)
  local query = request.query == "" and "" or request.query .. "&"
  answer(request, "200", ("event: endpoint\ndata: %s?%ssessionId=%s\n\n"):format(endpoint, query, SESSION_ID), {
    ["content-type"] = "text/event-stream",
    ["cache-control"] = "no-cache",
    ["access-control-allow-origin"] = "*",
  })
end

---@param request Request
local function act_as_session(request)
  local upstream = matched_upstream(request)
  if upstream and mcp.has_user_configs and ends_with(request.path, "/config") then
    serve_user_config(request)
  elseif upstream == "sse" then
    request.handle:headers():remove("accept-encoding")
  elseif upstream == "rest" or upstream == "streamable" then
    if not ends_with(request.path, mcp.sse_suffix) then
      whole_body(request)
    elseif request.method == "GET" then
      open_stream(request)
    else
      answer(request, "405", "Method not allowed")
    end
  end
end

---@param request Request
---@return Server|nil
local function server_for(request)
  for _, server in ipairs(mcp.servers) do
    for _, domain in ipairs(server.domains) do
      if has_host(domain, request.host) and starts_with(request.path, server.path) then
        return server
      end
    end
  end
end

---@param request Request
---@param server Server
---@return boolean
local function is_authorized(request, server)
  if not server.username then
    return true
  end
  local scheme, credentials = (request.handle:headers():get("authorization") or ""):match("^(%a+) +(%S+)")
  local expected = request.handle:base64Escape(server.username .. ":" .. server.password)
  return scheme ~= nil and scheme:lower() == "basic" and credentials == expected
end

---@param request Request
local function act_as_server(request)
  local server = server_for(request)
  if not server then
    return
  elseif not is_authorized(request, server) then
    return answer(request, "401", "Unauthorized", { ["www-authenticate"] = 'Basic realm="MCP Server"' })
  elseif request.method ~= "POST" then
    return answer(request, "405", "Method not allowed")
  end
  local message = whole_body(request)
  if not message then
    return
  elseif message:find('"method"%s*:') and not message:find('"id"%s*:') then
    -- A notification gets no reply.
    return answer(request, "202", "")
  end
  local has_session = ("&" .. request.query):find("&sessionId=[^&]")
  answer(request, has_session and "202" or "200", "{}", { ["content-type"] = JSON })
end

---@param handle table
function envoy_on_request(handle)
  local request = read(handle)
  if request and mcp.servers then
    act_as_server(request)
  elseif request then
    act_as_session(request)
  end
end
