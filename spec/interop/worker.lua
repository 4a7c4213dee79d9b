-- For each line "path": prints what it holds as JSON, with elements and strings in hex, and saves it again beside.
local ty = require "tycho"
local json = require "dkjson"

local function hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function describe(tensor)
  local parts = tensor:dtype() == "string" and tensor:flatten():totable() or {tensor:tobytes()}
  for i, part in ipairs(parts) do parts[i] = hex(part) end
  return {tensor:dtype(), {table.unpack(tensor:shape())}, parts}
end

io.stdout:setvbuf("line")
for path in io.lines() do
  local value, metadata = ty.load(path, {device = arg[1]})
  local described = {}
  for name, tensor in pairs(ty.is_tensor(value) and {[""] = value} or value) do
    described[#described + 1] = {name, describe(tensor)}
  end
  ty.save(path:gsub("theirs", "ours"), value, {metadata = metadata, compress = path:find("compressed") ~= nil})
  print(json.encode(described))
end
