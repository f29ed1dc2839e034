-- Keeps a request's route for a Higress plugin that asks for that. Stock Envoy forgets the route whenever a plugin
-- changes a header, so the route is looked up again with the headers that it was picked by.
-- The harness puts this script on both sides of the plugin, with a first line that sets `is_behind`.

local NAMESPACE = "chainproof.route"

---@param headers table
---@return table<string, string[]>
local function copy_of(headers)
  local copy = {}
  for name, value in pairs(headers) do
    copy[name] = copy[name] or {}
    table.insert(copy[name], value)
  end
  return copy
end

---@param headers table
---@param from table<string, string[]> what the headers hold
---@param to table<string, string[]> what they are to hold
local function change(headers, from, to)
  for name in pairs(from) do
    if not to[name] then
      headers:remove(name)
    end
  end
  for name, values in pairs(to) do
    if not from[name] or table.concat(from[name], "\n") ~= table.concat(values, "\n") then
      headers:remove(name)
      for _, value in ipairs(values) do
        headers:add(name, value)
      end
    end
  end
end

---@param handle table
function envoy_on_request(handle)
  local stream, headers = handle:streamInfo(), handle:headers()
  local metadata = stream:dynamicMetadata()
  local noted = metadata:get(NAMESPACE) or {}
  if not is_behind then
    -- A route that an earlier plugin kept was picked by the headers as they were before that one.
    if noted.kept ~= stream:routeName() then
      metadata:set(NAMESPACE, "kept", false)
      metadata:set(NAMESPACE, "picked_by", copy_of(headers))
    end
  elseif noted.picked_by and stream:filterState():get("wasm.clear_route_cache") == "off" then
    local changed = copy_of(headers)
    change(headers, changed, noted.picked_by)
    handle:clearRouteCache()
    handle:metadata() -- reads the route, which has Envoy look it up
    change(headers, noted.picked_by, changed)
    metadata:set(NAMESPACE, "kept", stream:routeName())
  end
end
