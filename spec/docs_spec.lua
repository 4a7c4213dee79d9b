-- Runs each Lua example of the manual, and holds what it prints against its `-->` comments.
local ty = require "tycho"
local devices = require "spec.support.devices"

local function check(example, title)
  local printed, promised = {}, {}
  local function record(...)
    local values = table.pack(...)
    for i = 1, values.n do values[i] = tostring(values[i]) end
    printed[#printed + 1] = table.concat(values, " ")
  end
  assert(load(example, "=" .. title, "t", setmetatable({ty = ty, print = record}, {__index = _G})))()
  for line in example:gmatch("%-%-> ([^\n]*)") do promised[#promised + 1] = line end
  assert.is_true(#printed > 0)
  if #promised > 0 then assert.are.same(promised, printed) end
end

local function group_for(example)
  if example:find("cuda.kernel", 1, true) then return devices.card end
  return example:find("cuda") and not example:find("is_available") and devices.gpu or describe
end

for path in assert(io.popen("ls README.md docs/*.md")):lines() do
  local file <close> = assert(io.open(path))
  local count = 0
  for example in file:read("a"):gmatch("```lua\n(.-)```") do
    count = count + 1
    local title = ("example %d of %s"):format(count, path)
    group_for(example)(title, function()
      it("prints what it says", function() check(example, title) end)
    end)
  end
end
