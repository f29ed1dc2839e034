-- The Lua tracer, for an Envoy that cannot load the native one. The harness puts `local config = "…"` in front of
-- this text. The settings are those of ../shared/protocol.rs.

---@type table<string, string>
local settings = {}
---@type string[][]
local headers_to_set = {}

for key, value in config:gmatch("([^=\n]+)=([^\n]*)") do
  if key == "set" then
    headers_to_set[#headers_to_set + 1] = { value:match("([^:]*):(.*)") }
  else
    settings[key] = value
  end
end

---@param headers table
---@param trace string
local function mark(headers, trace)
  if not settings["bodies-only"] then
    headers:replace(trace, (headers:get(trace) or "") .. " " .. settings.mark)
  end
end

-- Unlike `body`, `bodyChunks` holds nothing back.
---@param handle table
---@param side "request"|"response"
local function mark_body(handle, side)
  if settings[side .. "-body"] and handle:bodyChunks()() then
    handle:logWarn("chainproof-mark: " .. side .. " " .. settings.mark)
  end
end

---@param handle table
function envoy_on_request(handle)
  local headers = handle:headers()
  mark(headers, "x-chainproof-request")
  local refused = settings.require and not headers:get(settings.require)
  local status = refused and settings["else"] or settings.answer
  if status then
    handle:respond({ [":status"] = status }, "")
    return
  end
  for _, header in ipairs(headers_to_set) do
    headers:replace(header[1], header[2])
  end
  mark_body(handle, "request")
end

---@param handle table
function envoy_on_response(handle)
  mark(handle:headers(), "x-chainproof-response")
  mark_body(handle, "response")
end
