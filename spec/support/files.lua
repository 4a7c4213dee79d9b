-- Folders that last for one spec, and files put together byte by byte, so that no reader is tested by its own writer.
local busted = require "busted"
local ty = require "tycho"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

local files = {}

function files.shell(format, ...)
  local pipe = assert(io.popen(format:format(...)))
  local output = pipe:read("a")
  assert(pipe:close())
  return output
end

local Folder = {}
Folder.__index = Folder

-- Empty at the start of each spec of the enclosing group.
function files.folder()
  local folder = setmetatable({}, Folder)
  busted.before_each(function() folder.root = files.shell("mktemp -d"):match("[^\n]*") end)
  busted.after_each(function() files.shell("rm -rf '%s'", folder.root) end)
  return folder
end

function Folder:path(name)
  return self.root .. "/" .. name
end

function Folder:shell(command)
  return (files.shell("cd '%s' && %s", self.root, command):gsub("\n$", ""))
end

function Folder:write(name, bytes)
  local file <close> = assert(io.open(self:path(name), "wb"))
  assert(file:write(bytes))
  return self:path(name)
end

function Folder:read(name)
  local file <close> = assert(io.open(self:path(name), "rb"))
  return file:read("a")
end

function Folder:load(name, bytes, options)
  return ty.load(self:write(name, bytes), options)
end

-- The error must name the file and hold every fact, and come before any tensor is made.
function Folder:refuses(name, bytes, ...)
  local path, arena = self:write(name, bytes), ty.arena{}
  expect.error(function() ty.load(path, {allocator = arena}) end, "load: " .. path, ...)
  assert(arena:stats().allocs == 0, "a tensor was allocated first")
end

function files.npy_with_header(header, elements, version)
  return "\x93NUMPY" .. string.pack((version or 1) == 1 and "<Bxs2" or "<Bxs4", version or 1, header) .. elements
end

function files.npy(descr, shape, elements, fortran_order)
  return files.npy_with_header(("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n"):format(
    descr, fortran_order and "True" or "False", shape), elements)
end

function files.safetensors(header, elements)
  return string.pack("<s8", header) .. elements
end

function files.entry(name, dtype, shape, first, last)
  return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(name, dtype, shape, first, last)
end

function files.gzip(bytes)
  local path = process.write_file(bytes)
  local compressed = files.shell("gzip -c < '%s'", path)
  os.remove(path)
  return compressed
end

-- What a member's two headers have in common, its extra field, and its data.
local function zip_member(member)
  local name, bytes = member[1], member[2]
  local gzipped = files.gzip(bytes)
  local data, checksum = member.deflate and gzipped:sub(11, -9) or bytes, member.checksum or gzipped:sub(-8, -5)
  local size, packed_size, extra = member.size or #bytes, #data, ""
  if member.zip64 then
    size, packed_size, extra = 0xffffffff, 0xffffffff, string.pack("<I2I2I8I8", 1, 16, size, packed_size)
  end
  local method = member.method or member.deflate and 8 or 0
  return string.pack("<I2I2I2I4c4I4I4I2I2", 45, 0, method, 0, checksum, packed_size, size, #name, #extra), extra, data
end

-- A member is {name, bytes}, with `deflate` and `zip64`, or a `size`, `checksum`, `method` or `offset` to lie about.
function files.zip(members)
  local body, list = "", ""
  for _, member in ipairs(members) do
    local common, extra, data = zip_member(member)
    list = list .. "PK\1\2\45\0" .. common .. string.pack("<I6I4I4", 0, 0, member.offset or #body) .. member[1] .. extra
    if not member.offset then body = body .. "PK\3\4" .. common .. member[1] .. extra .. data end
  end
  return body .. list .. "PK\5\6" .. string.pack("<I4I2I2I4I4I2", 0, #members, #members, #list, #body, 0)
end

return files
