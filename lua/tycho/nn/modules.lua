-- A module is the table of its tensors and of the modules inside it, so it is also a tree to differentiate, optimise
-- and save. All else lives in a metatable of its own, which the copy that a gradient's function gets has too.
local checks = require "tycho.checks"
local core = require "tycho.core"
local foreign = require "tycho.help.foreign"
local names = require "tycho.trees.names"
local states = require "tycho.trees.states"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"
local wrapped = require "tycho.wrapped"

local internal = core.internal

local modules = {}

local methods = {}

-- The table of its mode, if it is a module. It may come from another load of this file, as under a test runner.
local function mode_of(value)
  local metatable = type(value) == "table" and debug.getmetatable(value)
  return metatable and rawget(metatable, "__module") or nil
end

modules.methods, modules.mode_of = methods, mode_of

-- ---- Methods ----

-- A module is asked for parts that it may lack, such as `bias`, so only PyTorch's names for methods are errors.
local function look_up(self, name)
  if name == "training" then return mode_of(self).training end
  local way = foreign.module[name]
  if way then error(("module: no method '%s'; use %s"):format(name, way), 2) end
  return methods[name]
end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(mode_of(self), "a module", "self", self)
    local result, further = body(self, ...)
    if further then return result, further end
    return result or self
  end)
end

local function set_training(self, training)
  for _, part in ipairs(structure.flatten(self).nodes) do
    local mode = mode_of(part)
    if mode then mode.training = training end
  end
end

method("train", "self mode?", function(self, mode)
  checks.argument(mode == nil or type(mode) == "boolean", "a boolean", "mode", mode)
  set_training(self, mode ~= false)
end)

method("eval", "self", function(self) set_training(self, false) end)
method("state", "self", function(self) return states.copy(self, "module") end)

-- The options may be a file's metadata instead, whose values are strings.
method("load_state_", "self state options?", function(self, state, options)
  local is_partial = type(options) == "table" and options.strict == false
  local missing, unexpected = states.load(self, "module", state, is_partial)
  return self, is_partial and {missing = missing, unexpected = unexpected}
end)

-- The role belongs to the tensor and not to its place, so one that is tied is frozen everywhere.
local function giving_role(role)
  return function(self, is_chosen)
    if is_chosen ~= nil then checks.callable(is_chosen, "is_chosen") end
    local chosen = {}
    for _, leaf in ipairs(names.all_places(self, "module")) do
      if not leaf.is_buffer and states.is_inexact(leaf.tensor)
        and (not is_chosen or internal.call_as_script(is_chosen, leaf.name, leaf.tensor)) then
        chosen[#chosen + 1] = leaf.tensor
      end
    end
    for _, tensor in ipairs(chosen) do
      if internal.is_on_a_tape(tensor) then checks.refuse("its gradient is being taken: use detach() for one call") end
    end
    for _, tensor in ipairs(chosen) do internal.set_role(tensor, role) end
  end
end

method("freeze", "self is_chosen?", giving_role "frozen")
method("unfreeze", "self is_chosen?", giving_role(nil))

-- A tensor that need not change stays the same one, as an optimiser may hold it. A new one must outlive any scope.
-- Running statistics never take a half type, in which they would overflow or stop moving.
-- A quantised matrix keeps its format, and takes only the device. Complex numbers take the precision, and stay complex.
local function moved(leaf, where)
  if leaf.is_quantized then
    local result = leaf.tensor:to(core.functions.empty({0}, {device = leaf.tensor:device()}):to(where):device())
    return rawequal(result, leaf.tensor) and result or result:keep()
  end
  local tensor, is_statistic = leaf.tensor, leaf.is_buffer and tostring(leaf.keys[#leaf.keys]):find("^running_")
  local result = (tensor:is_complex() and tensor:real() or tensor):to(where)
  if tensor:is_complex() then
    result = tensor:to{device = result:device(), dtype = core.dtypes[result:dtype()].complex}
  elseif not states.is_float(tensor) then
    result = tensor:to(result:device())
  elseif not states.is_float(result) then
    checks.refuse("expected a float dtype, got %s", result:dtype())
  elseif is_statistic and core.dtypes[result:dtype()].is_half then
    result = tensor:to{device = result:device(), dtype = "float32"}
  end
  if result:dtype() == tensor:dtype() and result:device() == tensor:device() then return tensor end
  return internal.set_role(result:keep(), internal.role_of(tensor))
end

local function move(self, where)
  local leaves, results = names.all_places(self, "module"), {}
  for _, leaf in ipairs(leaves) do results[leaf.tensor] = results[leaf.tensor] or moved(leaf, where) end
  for _, leaf in ipairs(leaves) do rawset(leaf.holder, leaf.keys[#leaf.keys], results[leaf.tensor]) end
end

method("to", "self where", move)
method("cpu", "self", function(self) move(self, "cpu") end)

method("cuda", "self index?", function(self, index)
  checks.argument(index == nil or math.type(index) and math.tointeger(index), "an integer", "index", index)
  move(self, index and ("cuda:%d"):format(index) or "cuda")
end)

local function describe(self)
  local lines, count, frozen, seen = {""}, 0, 0, {}
  for i, leaf in ipairs(names.all_places(self, "module")) do
    local is_frozen = leaf.is_frozen or leaf.is_quantized
    lines[i + 1] = ("  %s: %s%s"):format(leaf.name, states.describe(leaf.tensor), is_frozen and ", frozen" or "")
    local numel = not leaf.is_buffer and not seen[leaf.tensor] and leaf.tensor:numel() or 0
    count, frozen, seen[leaf.tensor] = count + numel, frozen + (is_frozen and numel or 0), true
  end
  lines[1] = ("%s with %d parameters%s"):format(debug.getmetatable(self).__name, count,
    frozen > 0 and (", of which %d are frozen"):format(frozen) or "")
  return table.concat(lines, "\n")
end

-- ---- Making modules ----

function modules.Buffer(tensor)
  checks.tensor(tensor, "tensor")
  return internal.set_role(tensor:detach(), "buffer")
end

-- The key of a buffer stays one, whatever is assigned to it later. Other modules may share the old set.
local function note_buffer(self, key, part)
  local metatable = debug.getmetatable(self)
  if internal.role_of(part) ~= "buffer" then return end
  metatable.__buffers = tables.copy(metatable.__buffers or {})
  metatable.__buffers[key] = true
end

-- A part must not hide the mode or a method.
local function add_part(self, key, part)
  if key == "training" then error("a module's mode is set by train() and eval()", 2) end
  if methods[key] then error(("every module has a '%s', so no part can"):format(key), 2) end
  rawset(self, key, part)
  note_buffer(self, key, part)
end

local function new_module(name, parts, forward, buffers)
  return setmetatable(parts, {
    __name = name, __call = forward, __index = look_up, __newindex = add_part, __module = {training = true},
    __buffers = buffers, __tostring = describe,
  })
end

-- An error at a line of `forward` belongs at that of its caller. The user's own pass unchanged.
local function with_errors_placed(forward)
  local own_place = debug.getinfo(forward, "S").short_src .. ":"
  local function settle(succeeded, result)
    if succeeded then return result end
    local is_own = type(result) == "string" and result:sub(1, #own_place) == own_place
    error(is_own and result:sub(#own_place + 1):gsub("^%d+: ", "") or result, is_own and 2 or 0)
  end
  return function(self, x, ...)
    if select("#", ...) > 0 then error(debug.getmetatable(self).__name .. ": argument 2 is one too many", 2) end
    return settle(pcall(forward, self, x))
  end
end

-- For Tycho's own layers. `buffers` is the set of the names that are saved but not trained.
function modules.layer(name, parts, forward, buffers)
  return new_module(name, parts, with_errors_placed(forward), buffers)
end

function modules.Module(parts, forward)
  checks.argument(type(parts) == "table" and not mode_of(parts), "a table of tensors and modules", "parts", parts)
  checks.argument(type(forward) == "function", "a function", "forward", forward)
  local own = {}
  for key, part in pairs(parts) do
    if methods[key] or key == "training" then checks.refuse("every module has a '%s', so no part can", key) end
    own[key] = part
  end
  local metatable = debug.getmetatable(parts)
  local self = new_module("Module", own, forward, metatable and rawget(metatable, "__buffers"))
  for key, part in next, self do note_buffer(self, key, part) end
  return self
end

local function in_turn(self, x)
  for i = 1, #self do x = self[i](x) end
  return x
end

local function layer_of(f)
  local layer = modules.layer("Function", {}, function(_, x) return f(x) end)
  wrapped[debug.getmetatable(layer).__call] = {f}
  return layer
end

function modules.Sequential(layers)
  checks.argument(type(layers) == "table" and not mode_of(layers), "a list", "layers", layers)
  local parts, count = {}, 0
  for _ in pairs(layers) do count = count + 1 end
  for i = 1, count do
    local layer, name = layers[i], ("layers[%d]"):format(i)
    checks.argument(type(layer) == "function" or mode_of(layer), "a module or a function", name, layer)
    parts[i] = mode_of(layer) and layer or layer_of(layer)
  end
  return modules.layer("Sequential", parts, in_turn)
end

return modules
