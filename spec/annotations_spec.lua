local ty = require "tycho"
local core = require "tycho.core"

-- For each class in lua/tycho/meta, the description of each name.
local function read_declarations()
  local classes = {}
  local listing <close> = assert(io.popen("cat lua/tycho/meta/*.lua"))
  local class, class_of, description = nil, {}, nil
  for line in listing:lines() do
    class = line:match("^%-%-%-@class ([%w.]+)") or class
    if class then classes[class] = classes[class] or {} end
    description = line ~= "" and (description or line:match("^%-%-%-(%u.*%.)$")) or nil
    local field, about = line:match("^%-%-%-@field ([%w_]+) %S+ ?(.*)")
    local variable, name = line:match("^function (%w+)[.:]([%w_]+)")
    if field then classes[class][field] = about end
    if name then classes[class_of[variable]][name] = description or "" end
    class_of[line:match("^local (%w+)") or ""] = class
  end
  return classes
end

local function beside_operations(names)
  local own = {}
  for name, value in pairs(names) do
    if value ~= core.methods.tensor[name] then own[name] = value end
  end
  return own
end

describe("the annotations", function()
  local declared = read_declarations()
  local public = {tycho = beside_operations(ty)}
  for name, value in pairs(ty) do
    if type(value) == "table" then public["tycho." .. name:gsub("^%l", string.upper)] = value end
  end
  for kind, methods in pairs(core.methods) do
    public[kind == "tensor" and "tycho.Operations" or "tycho." .. kind:gsub("^%l", string.upper)] = methods
  end

  for class, names in pairs(public) do
    if next(names) then
      it("describe every name of " .. class .. ", and no other", function()
        for name in pairs(names) do assert.matches("^%u.*%.$", declared[class][name] or "", name) end
        for name in pairs(declared[class]) do assert.is_not_nil(names[name], name) end
      end)
    end
  end
end)
