-- The second step of the confinement that mod.rs describes. It binds every thread of this Envoy, and cannot be undone.

-- Envoy runs a script once more for each of its threads.
if not os.getenv(config.variable) then
  return
end

local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
struct limit { uint64_t soft, hard; };
struct program { unsigned short length; const char *instructions; };
int unsetenv(const char *);
int setrlimit(int, const struct limit *);
long seccomp(long number, long operation, long flags, const struct program *) asm("syscall");
]])

local RLIMIT_CORE = 4
local SYS_SECCOMP = ({ x64 = 317, arm64 = 277 })[ffi.arch]
local SET_MODE_FILTER, ALL_THREADS, INSTRUCTION_BYTES = 1, 1, 8

---@param result integer
---@param doing string
local function check(result, doing)
  if result ~= 0 then
    error(("chainproof cannot %s (errno %d)"):format(doing, ffi.errno()), 0)
  end
end

C.unsetenv(config.variable)
-- A core file would hold the config.
check(C.setrlimit(RLIMIT_CORE, ffi.new("struct limit", 0, 0)), "turn off Envoy's core files")
for _, filter in ipairs(config.filters) do
  local program = ffi.new("struct program", #filter / INSTRUCTION_BYTES, filter)
  check(C.seccomp(SYS_SECCOMP, SET_MODE_FILTER, ALL_THREADS, program), "filter Envoy's system calls")
end
