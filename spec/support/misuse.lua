-- Calls everything public with seeded wrong arguments. A call may succeed or raise a message; it may not crash or hang.
-- It changes process-wide settings, so it runs in a process of its own.
local ty = require "tycho"
local core = require "tycho.core"

local misuse = {}

local CALLS_PER_FUNCTION = 150
local MEMORY_LIMIT = 64 << 20

local PLAIN_VALUES = {
  true, false, 0, 1, 2, 3, -1, -2, 17, 0.5, 1 << 40, 1 << 62, math.maxinteger, math.mininteger, 1e300, math.huge,
  -math.huge, 0 / 0, "", "2", "cpu", "cuda:99", "float32", "string", "\0", "%s%n%d", ("x"):rep(5000), io.stdout,
  function() error("raised by a callback") end, coroutine.create(print),
}

local OPERATORS = {
  "return a + b", "return a - b", "return a * b", "return a / b", "return a // b", "return a % b", "return a ^ b",
  "return a & b", "return a | b", "return a ~ b", "return a << b", "return a >> b", "return -a, ~a", "return #a",
  "return a == b", "return a < b", "return b <= a", "return a[b]", "return a[{b, c}]", "return a[{{b, c}}]",
  "return a[{{1, b, c}}]", "a[b] = c", "a[{b}] = c", "a[{{}, b}] = c", "return tostring(a)",
  "for _ in pairs(a) do end", "local step = pairs(a); return step(b, c)", "local _ <close> = a",
}

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

local function pick(list)
  return list[math.random(#list)]
end

local function object_makers(device)
  local makers = {
    tensor = function() return ty.tensor({{1.5, 2, 3}, {4, 5, 6}}, {device = device}) end,
    shape = function() return ty.shape{2, 3} end,
    arena = function() return ty.arena{device = device, limit = MEMORY_LIMIT} end,
    buffer = function() return ty.allocator(device):alloc(24) end,
    generator = function() return ty.generator(1) end,
    synced = function() return ty.synced{2, 3} end,
  }
  if device ~= "cpu" then makers.stream, makers.event = ty.cuda.stream, ty.cuda.event end
  return makers
end

-- A function lists its options when it is given one that it does not have.
local function options_of(target)
  local names = {}
  local _, message = pcall(target.call, target.make_first(), {no_such_option = 1})
  if type(message) ~= "string" or not message:find("the options are") then
    _, message = pcall(target.call, {no_such_option = 1})
  end
  for name in (tostring(message):match("the options are: (.*)") or "out"):gmatch("%S+") do names[#names + 1] = name end
  return names
end

-- Objects are made afresh for each call, since the call before may have freed or changed them.
local function argument_source(device, objects, options)
  local kinds, draw = sorted_keys(objects), nil
  local function freed(object) object:free() return object end
  local makers = {
    function() return nil end,
    function() return objects[pick(kinds)]() end,
    function() return freed(objects.tensor()) end,
    function() return freed(objects.buffer()) end,
    function() return objects.tensor():data_ptr() end,
    function() return ty.tensor({1, 0, math.maxinteger}, {device = device}) end,
    function() return ty.tensor({{2, 1, 2}, {1, 2, 1}}, {device = device}) end,
    function() return ty.tensor({true, false, true}, {device = device}) end,
    function() return ty.eye(2, {device = device}) end,
    function() return ty.zeros{0, 3, device = device} end,
    function() return ty.tensor(2) end,
    function() return ty.tensor{"a", "b", "c"} end,
    function() return {} end,
    function() return {draw(), (draw())} end,
    function() return {[pick(options)] = draw()} end,
    function() return {2, 3, [pick(options)] = draw()} end,
    function() local cycle = {} cycle[1], cycle[2] = cycle, cycle return cycle end,
    function() return setmetatable({}, {__index = function() return 1 end, __len = function() return 1 << 60 end}) end,
  }
  function draw()
    if math.random(2) == 1 then return pick(PLAIN_VALUES) end
    return pick(makers)()
  end
  return draw
end

-- Each target is a function and the maker of a valid first argument, which gets a call past the first check.
local function list_targets(objects)
  local targets = {}
  local function add_functions(prefix, functions, make_first)
    for name, value in pairs(functions) do
      if type(value) == "function" then targets[prefix .. name] = {call = value, make_first = make_first} end
      if type(value) == "table" and prefix:find("^ty%.") then
        add_functions(prefix .. name .. ".", value, name == "cuda" and objects.stream or make_first)
      end
    end
  end
  add_functions("ty.", ty, objects.tensor)
  targets["ty.from_buffer"].make_first = objects.buffer
  for kind, make in pairs(objects) do
    if kind ~= "tensor" then add_functions(kind .. ":", core.methods[kind] or {}, make) end -- a tensor's are in ty
    local metatable = getmetatable(make())
    if type(metatable) == "table" then add_functions(kind .. " ", metatable, make) end
  end
  targets["tensor:cuda"] = {call = core.methods.tensor.cuda, make_first = objects.tensor}
  for _, source in ipairs(OPERATORS) do
    targets[source] = {call = assert(load("local a, b, c = ...; " .. source)), make_first = objects.tensor,
                       needs_valid_first = true}
  end
  return targets
end

function misuse.run(device, seed)
  math.randomseed(seed)
  io.stdout:setvbuf("line") -- so that the last line names the call that crashed
  ty.allocator("cpu"):set_limit(MEMORY_LIMIT)
  ty.allocator(device):set_limit(MEMORY_LIMIT)
  local objects = object_makers(device)
  local targets = list_targets(objects)
  for _, name in ipairs(sorted_keys(targets)) do
    print(name)
    local target = targets[name]
    local options = target.needs_valid_first and {"out"} or options_of(target)
    local draw = argument_source(device, objects, options)
    for _ = 1, CALLS_PER_FUNCTION do
      local arguments, count = {}, math.random(0, 4)
      for i = 1, count do arguments[i] = draw() end
      if target.needs_valid_first or math.random(2) == 1 then
        arguments[1], count = target.make_first(), math.max(count, 1)
      end
      if math.random(4) == 1 then arguments[count + 1], count = {[pick(options)] = draw()}, count + 1 end
      local succeeded, result = pcall(target.call, table.unpack(arguments, 1, count))
      assert(succeeded or type(result) == "string", "an error without a message")
      local _ <close> = succeeded and target.call == ty.cuda.use and result -- an open guard would redirect later calls
      if device ~= "cpu" then pcall(ty.cuda.synchronize) end -- takes any late error off the next call
    end
    if device ~= "cpu" then ty.cuda.set_device(0) end
  end
  print("afterwards 1 + 2 = " .. (ty.tensor({1}, {device = device}) + 2):item())
end

return misuse
