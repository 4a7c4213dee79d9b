-- Tycho's side of each workload. rows.py has its inputs and the peers' side, under the same name.
local ty = require "tycho"
local attention = require "bench.attention"
local language = require "bench.language"
local physics = require "bench.physics"
local programs = require "bench.programs"
local resnet = require "bench.resnet"
local training = require "bench.training"

local function add(a, b) return a + b end
local function matmul(a, b) return a:matmul(b) end
local function sum_rows(a) return a:sum(2) end
local function transpose(a) return a:t():contiguous() end
local function softmax(a) return a:softmax(2) end
local function cumsum_rows(a) return a:cumsum(2) end
local function sort(a) return (select(2, a:sort())) end

-- The steps of examples/knn.lua.
local function knn(train, test)
  local norms, nearest = (train * train):sum(2), {}
  for first = 1, #test, 1000 do
    nearest[#nearest + 1] = ty.addmm(norms, test:narrow(1, first, 1000), train:t(), {alpha = -2}):argmin(2)
  end
  return ty.cat(nearest)
end

local FOUR_MIB = {1 << 20, device = "cuda"}

local rows = {
  copy = function(a, b) return b:copy_(a) end,
  add = add,
  add_row = add,
  add_row_bfloat16 = add,
  add_transposed = function(a, b) return a + b:t() end,
  transpose = transpose,
  channels_last = function(a) return a:permute(1, 3, 4, 2):contiguous() end,
  cast_bfloat16 = function(a) return a:to("bfloat16") end,
  sum = function(a) return a:sum() end,
  sum_rows = sum_rows,
  sum_columns = function(a) return a:sum(1) end,
  sum_short_rows = sum_rows,
  argmax_rows = function(a) return a:argmax(2) end,
  softmax = softmax,
  softmax_bfloat16 = softmax,
  layer_norm = ty.nn.layer_norm,
  attention = attention.forward,
  attention_gradient = attention.with_gradients,
  attention_long = attention.forward,
  attention_long_gradient = attention.with_gradients,
  attention_float32 = attention.forward,
  attention_float32_gradient = attention.with_gradients,
  attention_padded = attention.forward,
  attention_padded_gradient = attention.with_gradients,
  attention_decode = ty.nn.attention,
  cumsum_rows = cumsum_rows,
  add_row_odd = add,
  transpose_odd = transpose,
  sum_rows_odd = sum_rows,
  softmax_odd = softmax,
  cumsum_odd = cumsum_rows,
  sort_rows = sort,
  sort_vector = sort,
  topk = function(a) return (a:topk(50)) end,
  exp = function(a) return a:exp() end,
  tanh = function(a) return a:tanh() end,
  randn = function(a) ty.randn{a:size(1), a:size(2), device = a:device()} end,
  index_select = function(a, index) return a:index_select(1, index) end,
  cat = function(a, b) return ty.cat({a, b}, 2) end,
  matrix_vector = matmul,
  add_4x4 = add,
  matmul_4x4 = matmul,
  knn = knn,
  train_mlp = training.row(training.mlp),
  train_cnn = training.row(training.cnn),
  gelu_compiled = programs.gelu,
  forces_compiled = physics.forces,
  stencil_compiled = physics.stencil,
  stencil_into_compiled = physics.stencil_into,
  mlp_compiled = training.row(training.mlp, ty.compile),
  gpt2 = programs.gpt2(),
  gpt2_compiled = programs.gpt2(ty.compile),
  gpt_training = language.gpt_training(50304),
  gpt_training_compiled = language.gpt_training(50304, ty.compile),
  gpt_training_odd_compiled = language.gpt_training(50257, ty.compile),
  bert = language.bert(),
  bert_compiled = language.bert(ty.compile),
  resnet_training = resnet.training(),
  resnet_training_compiled = resnet.training(ty.compile),
  resnet_inference = resnet.inference(),
  resnet_inference_compiled = resnet.inference(ty.compile),
  matmul_float32 = matmul,
  matmul_float64 = matmul,
  get = function(a) return a:get(2, 3) end,
  view = function(a) return a:t() end,
  from_table = function(values) return ty.tensor(values) end,
  to_table = function(a) return a:totable() end,
  add_1e6 = add,
  add_1e7 = add,
  add_1e8 = add,
  add_1e9 = add,
  allocate_4mib = function() ty.empty(FOUR_MIB):free() end,
  to_gpu = function(a) return a:cuda() end,
  to_host = function(a) return a:cpu() end,
}

for _, dtype in ipairs{"bfloat16", "float16", "int8"} do
  rows["matmul_" .. dtype], rows["row_matrix_" .. dtype] = matmul, matmul
  for _, count in ipairs{1, 16, 128} do rows[("linear_%d_%s"):format(count, dtype)] = ty.nn.linear end
end

return rows
