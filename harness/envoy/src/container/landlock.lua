-- Limits the files of the Envoy that the relay starts, as the `confine` crate does for a process.

local ffi = require("ffi")
local C = ffi.C

ffi.cdef([[
struct __attribute__((packed)) rule { uint64_t allowed; int32_t beneath; };
long create_ruleset(long number, const uint64_t *handled, size_t size, long flags) asm("syscall");
long add_rule(long number, long ruleset, long kind, const struct rule *, long flags) asm("syscall");
long restrict_self(long number, long ruleset, long flags) asm("syscall");
int open(const char *, int);
]])

local SYS_CREATE_RULESET, SYS_ADD_RULE, SYS_RESTRICT_SELF, PATH_BENEATH = 444, 445, 446, 1
local O_PATH, O_CLOEXEC = 0x200000, 0x80000
local EXECUTE, WRITE_FILE, READ_FILE, REMOVE_FILE, MAKE_SOCK, EVERY_RIGHT = 1, 2, 4, 0x20, 0x200, 0x1fff
local RIGHTS = {
  execute = EXECUTE + READ_FILE,
  read = READ_FILE,
  write = READ_FILE + WRITE_FILE,
  listen = MAKE_SOCK + REMOVE_FILE,
}

--- Gives a function that binds the calling thread to these files, or nothing if the kernel offers no Landlock.
---@param files table<string, string[]> the paths for each key of RIGHTS
---@return function?
return function(files)
  local ruleset = C.create_ruleset(SYS_CREATE_RULESET, ffi.new("uint64_t[1]", EVERY_RIGHT), 8, 0)
  if ruleset < 0 then
    return nil
  end
  for kind, paths in pairs(files) do
    for _, path in ipairs(paths) do
      local fd = C.open(path, O_PATH + O_CLOEXEC)
      local rule = ffi.new("struct rule", RIGHTS[kind], fd)
      assert(fd < 0 or C.add_rule(SYS_ADD_RULE, ruleset, PATH_BENEATH, rule, 0) == 0, "Landlock refuses " .. path)
    end
  end
  return function()
    assert(C.restrict_self(SYS_RESTRICT_SELF, ruleset, 0) == 0, "Landlock refuses its rules")
  end
end
