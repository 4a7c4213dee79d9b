-- Tycho: tensors for Lua, on the CPU and on CUDA GPUs. tycho/meta describes every function.
local core = require "tycho.core"
local strict = require "tycho.strict"

local require, define = require, core.internal.define
local methods = core.methods.tensor

local function loaded_at_first_call(module, name)
  return function(...) return require(module)[name](...) end
end

-- Has the binding check the arguments, and place the errors, of a function that is written in Lua.
local function written_in(module, name, parameters, options)
  return define(name, parameters, options, loaded_at_first_call(module, name))
end

-- For an operation that is put together from others, whose temporaries are freed when it ends.
local function composed(subject, name, parameters, options)
  local body = loaded_at_first_call("tycho.composed." .. subject, name)
  return define(name, parameters, options, function(...) return core.functions.scope(body, ...) end)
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
methods.isclose = written_in("tycho.comparing", "isclose", "tensor other", TOLERANCES)
methods.show = written_in("tycho.terminal.picture", "show", "tensor", "width height low high")
methods.plot = written_in("tycho.terminal.curve", "plot", "values", "width height")
core.tensor_metatable.__tostring = written_in("tycho.printing", "tostring", "tensor")
core.tensor_metatable.__advice = loaded_at_first_call("tycho.help.advice", "on_tensor_method")
core.record_metatable.__tostring = loaded_at_first_call("tycho.records", "tostring")

for subject, rows in pairs{
  ranks = {
    median = {"tensor dim?", "keepdim"},
    quantile = {"tensor q dim?", "keepdim interpolation"},
    searchsorted = {"tensor values", "right"},
    isin = {"tensor set"},
  },
  arranging = {
    diag = {"tensor offset?"},
    diag_embed = {"tensor offset?"},
    trace = {"tensor"},
    unbind = {"tensor dim?"},
    repeat_interleave = {"tensor repeats dim?"},
    diff = {"tensor n? dim?"},
  },
  products = {
    kron = {"tensor other"},
    cross = {"tensor other dim?"},
    tensordot = {"tensor other dims?"},
    matrix_power = {"tensor n"},
  },
  covariances = {
    cov = {"tensor", "correction"},
    corrcoef = {"tensor"},
  },
  nans = {
    nan_to_num = {"tensor", "nan posinf neginf"},
    nansum = {"tensor dims?", "keepdim"},
    nanmean = {"tensor dims?", "keepdim"},
  },
} do
  for name, row in pairs(rows) do methods[name] = composed(subject, name, row[1], row[2]) end
end

local LAYERS, MODULES, OPTIM = "tycho.training.layers", "tycho.training.modules", "tycho.training.optim"

for name, row in pairs{
  Linear = {"inputs outputs", "bias device dtype generator"},
  Conv2d = {"inputs outputs size", "stride padding dilation groups bias device dtype generator"},
  Embedding = {"count width", "device dtype generator"},
  LayerNorm = {"shape", "eps bias device dtype"},
  RMSNorm = {"shape", "eps device dtype"},
  BatchNorm = {"channels", "eps momentum device dtype"},
  Dropout = {"p?", "generator"},
  MaxPool2d = {"size", "stride padding dilation ceil_mode"},
  AvgPool2d = {"size", "stride padding ceil_mode count_include_pad"},
  Flatten = {""},
} do
  core.nn[name] = written_in(LAYERS, name, row[1], row[2])
end
core.nn.Module = written_in(MODULES, "Module", "parts forward", false)
core.nn.Sequential = written_in(MODULES, "Sequential", "layers", false)

---@type tycho
local ty = merged(methods, core.functions, {
  version = core.version,
  memory = core.memory,
  cuda = core.cuda,
  blas = core.blas,
  linalg = core.linalg,
  nn = merged(core.nn, {
    dropout = written_in("tycho.nn", "dropout", "x p?", "training generator"),
    batch_norm = written_in("tycho.nn", "batch_norm", "x running_mean? running_var? weight? bias?",
      "training momentum eps"),
    mse_loss = written_in("tycho.nn", "mse_loss", "x target", "reduction"),
  }),
  optim = {
    sgd = written_in(OPTIM, "sgd", "params options?", false),
    adam = written_in(OPTIM, "adam", "params options?", false),
    adamw = written_in(OPTIM, "adamw", "params options?", false),
    clip_grad_norm = written_in(OPTIM, "clip_grad_norm", "grads max_norm", false),
  },
  einsum = written_in("tycho.einsum", "einsum", "equation operands..."),
  meshgrid = composed("arranging", "meshgrid", "vectors...", "indexing"),
  assert_close = written_in("tycho.comparing", "assert_close", "got want", TOLERANCES),
  print_options = written_in("tycho.printing", "print_options", "", "precision threshold edge_items line_width"),
  progress = written_in("tycho.terminal.progress", "progress", "total", "label"),
  help = loaded_at_first_call("tycho.help", "help"),
  bench = loaded_at_first_call("tycho.timing", "bench"),
  profile = loaded_at_first_call("tycho.profiling", "profile"),
  grad = written_in("tycho.gradients", "grad", "f", false),
  value_and_grad = written_in("tycho.gradients", "value_and_grad", "f", false),
  compile = written_in("tycho.compiling", "compile", "f", false),
  explain = written_in("tycho.compiling", "explain", "compiled"),
  info = written_in("tycho.info", "info", ""),
})

strict.module(ty, "ty")
-- A tensor's methods are looked up in C, and a shape is searched for options.
for noun, names in pairs(core.methods) do
  if noun ~= "tensor" and noun ~= "shape" then strict.methods(names, noun) end
end

return ty
