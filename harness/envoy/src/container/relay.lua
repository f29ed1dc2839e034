-- The inside half of the relay that mod.rs describes. Envoy's LuaJIT runs it, since Envoy is the one program that every
-- image has. The constants and layouts are Linux's, and the same on x86_64 and aarch64.
--
-- Each connection to `config.port` starts with a line, which is answered with "+" or by closing it:
--   SECRET start            starts Envoy. This connection then gets a line "ID PORT" for each call to a harness port
--   SECRET answer ID        is joined to that call
--   SECRET dial HOST PORT   is joined to a new connection to one of Envoy's own addresses

local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
struct address { uint16_t family, port; uint32_t host; char padding[8]; };
struct pollfd { int fd; short events, revents; };
int socket(int, int, int);
int bind(int, const struct address *, uint32_t);
int connect(int, const struct address *, uint32_t);
int listen(int, int);
int accept(int, void *, void *);
int setsockopt(int, int, int, const int *, uint32_t);
int poll(struct pollfd *, unsigned long, int);
int recv(int, void *, size_t, int);
int send(int, const char *, size_t, int);
int shutdown(int, int);
int close(int);
uint16_t htons(uint16_t);
uint32_t inet_addr(const char *);
int fork(void);
int getppid(void);
int kill(int, int);
int execv(const char *, const char **);
void _exit(int);
]])

local AF_INET, SOCK_STREAM, SOCK_CLOEXEC, IPPROTO_TCP, TCP_NODELAY = 2, 1, 0x80000, 6, 1
local POLLIN, POLLOUT, MSG_DONTWAIT, MSG_NOSIGNAL, SHUT_WR = 1, 4, 0x40, 0x4000, 1
local EINTR, EAGAIN, SIGTERM = 4, 11, 15
local ADDRESS_BYTES, CHUNK_BYTES, LINE_BYTES = 16, 65536, 200

---@class End
---@field fd integer
---@field unsent string what it has yet to be sent
---@field greeting string? its first line, until that is whole
---@field peer End? where its bytes go
---@field is_drained boolean? it has no more to say

---@type table<integer, integer> the port of each listening socket
local listeners = {}
---@type table<integer, End>
local ends = {}
---@type End? the connection that started Envoy
local control
local chunk = ffi.new("char[?]", CHUNK_BYTES)

---@param host string
---@param port number?
---@return ffi.cdata*
local function address(host, port)
  return ffi.new("struct address", AF_INET, C.htons(port), C.inet_addr(host))
end

---@param host string
---@param port integer
local function listen(host, port)
  local fd = C.socket(AF_INET, SOCK_STREAM + SOCK_CLOEXEC, 0)
  assert(C.bind(fd, address(host, port), ADDRESS_BYTES) == 0 and C.listen(fd, 1024) == 0, "cannot listen on " .. port)
  listeners[fd] = port
end

---@param fd integer
---@return End
local function adopt(fd)
  C.setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, ffi.new("int[1]", 1), 4)
  ends[fd] = { fd = fd, unsent = "" }
  return ends[fd]
end

---@param one End
local function close(one)
  C.close(one.fd)
  ends[one.fd] = nil
end

--- This process becomes Envoy, so that the container's log and life are Envoy's. A child goes on as the relay.
local function start_envoy()
  if C.fork() ~= 0 then
    local arguments = ffi.new("const char *[?]", #config.command + 1)
    for index, argument in ipairs(config.command) do
      arguments[index - 1] = argument
    end
    C.execv(config.command[1], arguments)
    error("cannot run " .. config.command[1])
  end
end

---@param host string
---@param port string
---@return End?
local function dial(host, port)
  local far = adopt(C.socket(AF_INET, SOCK_STREAM, 0))
  if C.connect(far.fd, address(host, tonumber(port)), ADDRESS_BYTES) == 0 then
    return far
  end
  close(far)
end

--- Acts on a connection's first line.
---@param near End
---@param line string
local function greet(near, line)
  local secret, verb, first, second = line:match("^(%x+) (%l+) ?(%S*) ?(%d*)\n$")
  local far
  if secret ~= config.secret then
    return close(near)
  elseif verb == "start" and not control then
    control = near
    start_envoy()
  else
    far = verb == "dial" and dial(first, second) or verb == "answer" and ends[tonumber(first)]
    if not far then
      return close(near)
    end
    near.peer, far.peer = far, near
  end
  near.greeting, near.unsent = nil, "+"
end

---@param one End
local function receive(one)
  local count = C.recv(one.fd, chunk, CHUNK_BYTES, MSG_DONTWAIT)
  if count < 0 and (ffi.errno() == EAGAIN or ffi.errno() == EINTR) then
    return
  end
  local bytes, peer = count > 0 and ffi.string(chunk, count), one.peer
  if one == control then
    -- chainproof is gone, so nobody else will stop this Envoy.
    C.kill(C.getppid(), SIGTERM)
    C._exit(0)
  elseif peer and bytes then
    peer.unsent = bytes
  elseif peer and peer.is_drained then
    close(one)
    close(peer)
  elseif peer then
    one.is_drained = true
    C.shutdown(peer.fd, SHUT_WR)
  elseif not bytes or #one.greeting > LINE_BYTES then
    close(one)
  else
    one.greeting = one.greeting .. bytes
    if bytes:sub(-1) == "\n" then
      greet(one, one.greeting)
    end
  end
end

--- What cannot be delivered is dropped. Reading from the same socket then shows that it is closed.
---@param one End
local function send(one)
  local count = C.send(one.fd, one.unsent, #one.unsent, MSG_DONTWAIT + MSG_NOSIGNAL)
  if count >= 0 then
    one.unsent = one.unsent:sub(count + 1)
  elseif ffi.errno() ~= EAGAIN and ffi.errno() ~= EINTR then
    one.unsent = ""
  end
end

---@param listener integer
local function accept(listener)
  local fd, port = C.accept(listener, nil, nil), listeners[listener]
  if fd < 0 then
    return
  end
  local near = adopt(fd)
  if port == config.port then
    near.greeting = ""
  elseif control then
    control.unsent = control.unsent .. fd .. " " .. port .. "\n"
  end
end

--- A side is read only once all that it said before has been passed on. A call is not read until it is answered.
---@param one End
---@return boolean
local function is_readable(one)
  if one.peer then
    return not one.is_drained and one.peer.unsent == ""
  end
  return one.greeting ~= nil or one == control
end

---@return integer[] ready the sockets that can be read or written
local function wait()
  local wanted, ready = {}, {}
  for fd in pairs(listeners) do
    wanted[#wanted + 1] = { fd, POLLIN }
  end
  for fd, one in pairs(ends) do
    local events = (is_readable(one) and POLLIN or 0) + (one.unsent ~= "" and POLLOUT or 0)
    if events ~= 0 then
      wanted[#wanted + 1] = { fd, events }
    end
  end
  local polled = ffi.new("struct pollfd[?]", #wanted)
  for index, entry in ipairs(wanted) do
    polled[index - 1] = entry
  end
  C.poll(polled, #wanted, -1)
  for index, entry in ipairs(wanted) do
    if polled[index - 1].revents ~= 0 then
      ready[#ready + 1] = entry[1]
    end
  end
  return ready
end

local function relay()
  listen("0.0.0.0", config.port)
  for _, port in ipairs(config.harness_ports) do
    listen("127.0.0.1", port)
  end
  while true do
    for _, fd in ipairs(wait()) do
      local one = ends[fd]
      if listeners[fd] then
        accept(fd)
      elseif one then
        if one.unsent ~= "" then
          send(one)
        end
        if is_readable(one) then
          receive(one)
        end
      end
    end
  end
end

-- An error must not return to Envoy's own code, whose threads the child does not have.
local _, failure = pcall(relay)
io.stderr:write("the relay failed: ", tostring(failure), "\n")
C._exit(1)
