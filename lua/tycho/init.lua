-- Tycho: tensors for Lua, on the CPU and on CUDA GPUs. tycho/meta describes every function.
local core = require "tycho.core"

local require, define = require, core.internal.define
local methods = core.methods.tensor

-- Makes a public function of one that is written in Lua, whose module loads at the first call.
local function written_in(module, name, parameters, options)
  return define(name, parameters, options, function(...) return require(module)[name](...) end)
end

local function merged(...)
  local all = {}
  for _, part in ipairs{...} do
    for name, value in pairs(part) do all[name] = value end
  end
  return all
end

local TOLERANCES = "rtol atol equal_nan"

methods.equal = written_in("tycho.comparing", "equal", "tensor other")
methods.allclose = written_in("tycho.comparing", "allclose", "tensor other", TOLERANCES)
core.tensor_metatable.__tostring = written_in("tycho.printing", "tostring", "tensor")

---@type tycho
local ty = merged(methods, core.functions, {
  version = core.version,
  memory = merged(core.memory),
  blas = merged(core.blas),
  linalg = merged(core.linalg),
  nn = merged(core.nn),
  einsum = written_in("tycho.einsum", "einsum", "equation operands..."),
  -- Called, it is the tensor's method of the same name.
  cuda = setmetatable(merged(core.cuda), {
    __call = define("cuda", "module tensor index?", "non_blocking", function(_, ...) return methods.cuda(...) end),
  }),
  assert_close = written_in("tycho.comparing", "assert_close", "got want", TOLERANCES),
  print_options = written_in("tycho.printing", "print_options", "", "precision threshold edge_items line_width"),
  info = written_in("tycho.info", "info", ""),
})

return ty
