-- The inside half of the relay that mod.rs describes. Envoy's LuaJIT runs it, since Envoy is the one program that every
-- image has. The constants and layouts are Linux's, and the same on x86_64 and aarch64.
--
-- Each connection to `config.port` starts with a line, which is answered with "+" or by closing it:
--   SECRET start         starts Envoy. This connection then gets the line "confined" or "unconfined", and after it a
--                        line "ID SOCKET" for each call that Envoy makes to one of the harness's sockets
--   SECRET answer ID     is joined to that call
--   SECRET dial SOCKET   is joined to a new connection to one of Envoy's own sockets

local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
struct internet_address { uint16_t family, port; uint32_t host; char padding[8]; };
struct local_address { uint16_t family; char path[108]; };
struct pollfd { int fd; short events, revents; };
int socket(int, int, int);
int bind(int, const void *, uint32_t);
int connect(int, const void *, uint32_t);
int listen(int, int);
int accept(int, void *, void *);
int setsockopt(int, int, int, const int *, uint32_t);
int poll(struct pollfd *, unsigned long, int);
int recv(int, void *, size_t, int);
int send(int, const char *, size_t, int);
int shutdown(int, int);
int close(int);
uint16_t htons(uint16_t);
int mkdir(const char *, int);
int chdir(const char *);
int setenv(const char *, const char *, int);
int unsetenv(const char *);
int fork(void);
int getppid(void);
int kill(int, int);
int execv(const char *, const char **);
void _exit(int);
]])

local AF_UNIX, AF_INET, SOCK_STREAM, SOCK_CLOEXEC, IPPROTO_TCP, TCP_NODELAY = 1, 2, 1, 0x80000, 6, 1
local POLLIN, POLLOUT, MSG_DONTWAIT, MSG_NOSIGNAL, SHUT_WR = 1, 4, 0x40, 0x4000, 1
local EINTR, EAGAIN, SIGTERM = 4, 11, 15
local FAMILY_BYTES, CHUNK_BYTES, LINE_BYTES = 2, 65536, 200
local PUBLISHED, OWNER_ONLY = "the published port", tonumber("700", 8)
local SECRET = assert(os.getenv(config.secret_variable))

---@class End
---@field fd integer
---@field unsent string what it has yet to be sent
---@field greeting string? its first line, until that is whole
---@field peer End? where its bytes go
---@field is_drained boolean? it has no more to say

---@type table<integer, string> the name of each listening socket
local listeners = {}
---@type table<integer, End>
local ends = {}
---@type End? the connection that started Envoy
local control
local chunk = ffi.new("char[?]", CHUNK_BYTES)

--- As Envoy reads a path, where "@" starts an abstract name.
---@param socket string
---@return ffi.cdata* address
---@return integer length
local function local_address(socket)
  local path = socket:gsub("^@", "\0")
  return ffi.new("struct local_address", AF_UNIX, path), FAMILY_BYTES + #path
end

---@param name string
---@param address any
---@param length integer?
local function listen(name, address, length)
  local fd = C.socket(address.family, SOCK_STREAM + SOCK_CLOEXEC, 0)
  assert(C.bind(fd, address, length) == 0 and C.listen(fd, 1024) == 0, "cannot listen on " .. name)
  listeners[fd] = name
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
---@return boolean is_confined
local function start_envoy()
  local restrict = config.files and config.landlock(config.files)
  if C.fork() == 0 then
    return restrict ~= nil
  end
  -- Envoy gets none of the relay's connections, and not its secret.
  for fd in pairs(ends) do
    C.close(fd)
  end
  C.unsetenv(config.secret_variable)
  if restrict then
    restrict()
    C.setenv(config.seal_variable, "1", 1)
  end
  local arguments = ffi.new("const char *[?]", #config.command + 1)
  for index, argument in ipairs(config.command) do
    arguments[index - 1] = argument
  end
  C.execv(config.command[1], arguments)
  error("cannot run " .. config.command[1])
end

---@param socket string
---@return End?
local function dial(socket)
  local far = adopt(C.socket(AF_UNIX, SOCK_STREAM, 0))
  if C.connect(far.fd, local_address(socket)) == 0 then
    return far
  end
  close(far)
end

--- Acts on a connection's first line.
---@param near End
---@param line string
local function greet(near, line)
  local secret, verb, argument = line:match("^(%x+) (%l+) ?(%S*)\n$")
  near.greeting, near.unsent = nil, "+"
  if secret ~= SECRET then
    close(near)
  elseif verb == "start" and not control then
    control = near
    near.unsent = start_envoy() and "+confined\n" or "+unconfined\n"
  else
    local far = verb == "dial" and dial(argument) or verb == "answer" and ends[tonumber(argument)]
    if not far then
      return close(near)
    end
    near.peer, far.peer = far, near
  end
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
  local fd, name = C.accept(listener, nil, nil), listeners[listener]
  if fd < 0 then
    return
  end
  local near = adopt(fd)
  if name == PUBLISHED then
    near.greeting = ""
  elseif control then
    control.unsent = control.unsent .. fd .. " " .. name .. "\n"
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
  assert(C.mkdir(config.folder, OWNER_ONLY) == 0 and C.chdir(config.folder) == 0, "cannot make " .. config.folder)
  local published = ffi.new("struct internet_address", AF_INET, C.htons(config.port))
  listen(PUBLISHED, published, ffi.sizeof(published))
  for _, socket in ipairs(config.harness_sockets) do
    listen(socket, local_address(socket))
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
