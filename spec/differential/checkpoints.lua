-- Tycho's side of checkpoints.py. For each path that it reads, it prints a line of JSON with what that file holds.
local json = require "dkjson"
local ty = require "tycho"

local device = arg[1]

local function hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function describe(value)
  if type(value) == "string" then return "string " .. hex(value) end
  if math.type(value) == "float" then return "float " .. hex(string.pack("<d", value)) end
  if type(value) ~= "table" then return tostring(value) end
  local items = {}
  for i, item in ipairs(value) do items[i] = describe(item) end
  return "list " .. table.concat(items, ",")
end

local function contents_of(path)
  local tensors, values = ty.load(path, {device = device})
  local found = {}
  if ty.is_tensor(tensors) then tensors = {[""] = tensors} end
  for name, value in pairs(values or {}) do found[name] = describe(value) end
  for name, tensor in pairs(tensors) do
    found[name] = ("%s %s %s"):format(tensor:dtype(), tensor:shape(), hex(tensor:tobytes()))
    local alone = name == "" and tensor or ty.load(path, {keys = {name}, device = device})[name]
    assert(alone:tobytes() == tensor:tobytes(), name .. " differs when it is loaded alone")
  end
  return found
end

for path in io.lines() do
  local is_loaded, found = pcall(ty.scope, contents_of, path)
  print(json.encode(is_loaded and found or "error: " .. found))
end
