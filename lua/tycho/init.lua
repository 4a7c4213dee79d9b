-- Tycho: tensors for Lua, on the CPU and on CUDA GPUs. The operations are declared in tycho/ops, and the binding has
-- them already. This adds the other functions that are written in Lua.
local core = require "tycho.core"
local strict = require "tycho.strict"

local require, define = require, core.internal.define
local methods = core.methods.tensor

local function loaded_at_first_call(module, name)
  return function(...) return require(module)[name](...) end
end

-- Has the binding check the arguments, and place the errors, of a function that is written in Lua.
local function written_in(module, name, parameters, options, is_untaped)
  return define(name, parameters, options, loaded_at_first_call(module, name), is_untaped)
end

-- The binding calls this for its parts that are written in Lua. The temporaries of an operation are freed when it ends.
core.internal.set_body_runner(function(module_name, name, ...)
  local module = require(module_name)
  if module.named then return core.functions.scope(module.named[name].lua, ...) end
  return module[name](...)
end)

local function merged(...)
  local all = {}
  for _, part in ipairs{...} do
    for name, value in pairs(part) do all[name] = value end
  end
  return all
end

methods.show = written_in("tycho.terminal.picture", "show", "tensor", "width height low high", true)
methods.plot = written_in("tycho.plots", "plot", "x y?",
  "kind file width height title xlabel ylabel labels xscale yscale bins", true)
core.tensor_metatable.__tostring = written_in("tycho.printing", "tostring", "tensor", nil, true)
core.tensor_metatable.__advice = loaded_at_first_call("tycho.help.advice", "on_tensor_method")
core.record_metatable.__tostring = loaded_at_first_call("tycho.records", "tostring")
core.quantized_metatable.__index = loaded_at_first_call("tycho.quantized", "look_up")
core.quantized_metatable.__tostring = loaded_at_first_call("tycho.quantized", "tostring")

local LAYERS, MODULES, OPTIM = "tycho.nn.layers", "tycho.nn.modules", "tycho.optim"

for name, row in pairs{
  Linear = {"inputs outputs", "bias device dtype generator"},
  Conv2d = {"inputs outputs size", "stride padding dilation groups bias device dtype generator"},
  Embedding = {"count width", "padding_idx device dtype generator"},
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
core.nn.Buffer = written_in(MODULES, "Buffer", "tensor", false)
core.nn.Module = written_in(MODULES, "Module", "parts forward", false)
core.nn.Sequential = written_in(MODULES, "Sequential", "layers", false)

---@type tycho
local ty = merged(methods, core.functions, {
  version = core.version,
  memory = core.memory,
  cuda = core.cuda,
  blas = core.blas,
  linalg = core.linalg,
  fft = core.fft,
  nn = merged(core.nn),
  optim = {
    sgd = written_in(OPTIM, "sgd", "params options?", false),
    adam = written_in(OPTIM, "adam", "params options?", false),
    adamw = written_in(OPTIM, "adamw", "params options?", false),
    lbfgs = written_in("tycho.optim.lbfgs", "lbfgs", "params options?", false),
    clip_grad_norm = written_in("tycho.optim.clipping", "clip_grad_norm", "grads max_norm", false),
    loss_scaler = written_in("tycho.optim.scaler", "loss_scaler", "optimizer options?", false),
  },
  hub = {fetch = written_in("tycho.hub", "fetch", "repository file", "revision")},
  print_options = written_in("tycho.printing", "print_options", "", "precision threshold edge_items line_width"),
  progress = written_in("tycho.terminal.progress", "progress", "total", "label"),
  help = loaded_at_first_call("tycho.help", "help"),
  bench = loaded_at_first_call("tycho.timing", "bench"),
  profile = loaded_at_first_call("tycho.profiling", "profile"),
  grad = written_in("tycho.gradients", "grad", "f options?", false),
  value_and_grad = written_in("tycho.gradients", "value_and_grad", "f options?", false),
  zero_gradients = written_in("tycho.gradients", "zero_gradients", "parameters", false),
  vjp = loaded_at_first_call("tycho.gradients.jacobians", "vjp"),
  jacobian = written_in("tycho.gradients.jacobians", "jacobian", "f", false),
  hessian = written_in("tycho.gradients.jacobians", "hessian", "f", false),
  custom_vjp = written_in("tycho.gradients.custom", "custom_vjp", "forward backward", false),
  checkpoint = written_in("tycho.gradients.checkpoint", "checkpoint", "f", false),
  tree = {
    map = loaded_at_first_call("tycho.trees", "map"),
    zero_ = written_in("tycho.trees", "zero_", "tree", false),
    flatten = written_in("tycho.trees", "flatten", "tree", false),
    unflatten = written_in("tycho.trees", "unflatten", "flat", false),
  },
  text = {
    load = written_in("tycho.text.loading", "load", "source",
      "quantize device dtype context revision file chat_template generation_config"),
    build = written_in("tycho.text.loading", "build", "config weight options?", false),
    tokenizer = written_in("tycho.text.tokenizer", "tokenizer", "source", "revision file"),
  },
  quantize = written_in("tycho.quantized", "quantize", "weight format"),
  compile = written_in("tycho.compile", "compile", "f", false),
  explain = written_in("tycho.compile", "explain", "compiled"),
  info = written_in("tycho.info", "info", ""),
})

for name in ("constant cosine exponential inverse_sqrt linear step"):gmatch("%S+") do
  ty.optim[name] = written_in("tycho.optim.schedules", name, "options", false)
end

strict.module(ty, "ty")
-- A tensor's methods are looked up in C, and a shape is searched for options.
for noun, names in pairs(core.methods) do
  if noun ~= "tensor" and noun ~= "shape" then strict.methods(names, noun) end
end

return ty
