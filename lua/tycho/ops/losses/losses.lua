-- Losses.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, per_channel, widened = core.functions, tools.per_channel, tools.widened

local REDUCTION = "reduction: 'mean'|'sum'|'none' = 'mean'"

-- ---- Cross entropy ----

local OPTIONS = {
  "weight?: Tensor -- One for each class.",
  "ignore_index: integer = -100 -- A label that does not count.",
  REDUCTION,
  "label_smoothing: number = 0 -- The share of the target that is spread over all classes.",
}

local SETTINGS = "&(ty_entropy_options){(ty_loss_reduction)reduction, ignore_index, label_smoothing}"

-- The fused gradient has no derivative, so a nested one is put together from other operations.
local function of_cross_entropy(g, logits, labels, weight, ignore_index, reduction, smoothing)
  local dim = math.min(logits:dim(), 2)
  weight = weight and per_channel(weight, logits) or 1
  local probabilities = widened(logits):softmax(dim)
  local classes = per_channel(ty.range(1, logits:size(dim), {device = logits:device()}), logits)
  labels = labels:unsqueeze(dim)
  local counted = labels:ne(ignore_index):to(probabilities:dtype()) * weight
  local own = labels:eq(classes) * counted
  local target = (own * (1 - smoothing) + counted * (smoothing / logits:size(dim)))
  local scale = reduction == "none" and g:unsqueeze(dim) or reduction == "mean" and widened(g) / own:sum() or g
  return (probabilities * target:sum(dim, {keepdim = true}) - target) * scale
end

op "nn.cross_entropy" {
  "Gives the mean of -log_softmax at each label. The classes are dimension 2, or the only one, and count from 1.",
  autocast = "own", -- A float32 copy of the logits could be the largest tensor of a model.
  parameters = "logits: Tensor, labels: Index", options = OPTIONS,
  c = ("(autocast == TY_DEFAULT_DTYPE ? ty_cross_entropy : ty_wide_cross_entropy)(logits, labels, weight, %s, result)")
    :format(SETTINGS),
  derivative = {
    logits = function(g, logits, labels, weight, ignore_index, reduction, label_smoothing, nested)
      local gradient = nested and of_cross_entropy or core.internal.cross_entropy_gradient
      return gradient(g, logits, labels, weight, ignore_index, reduction, label_smoothing)
    end,
    weight = "none",
  },
  samples = {
    {"ty.nn.@(a, a:argmin(2))", {3, 4}},
    {
      "ty.nn.@(a, int{3, -100, 1}, {reduction = '$'}), ty.nn.@(a[1], int(2)), "
        .. "ty.nn.@(b, int{{1, 2, 3, 3}, {2, 2, 1, 3}}, {reduction = '$', ignore_index = 2, "
        .. "label_smoothing = 0.2, weight = int{1, 2, 4}:to('float64')})",
      {3, 4}, {2, 3, 4}, each = "mean sum none",
    },
  },
}

op "internal.cross_entropy_gradient" {
  "Gives the gradient of the logits.",
  parameters = {"gradient: Tensor", "logits: Tensor", "labels: Index", table.unpack(OPTIONS)}, derivative = "none",
  c = ("ty_cross_entropy_gradient(logits, labels, weight, gradient, %s, result)"):format(SETTINGS),
}

-- ---- Squared errors ----

-- Broadcasting {n,1} against {n} is a common mistake, and would give a plausible number.
op "nn.mse_loss" {
  "Gives the mean of the squared differences of two tensors of one shape.",
  autocast = "float32",
  parameters = "x: Tensor, target: Tensor", options = {REDUCTION},
  lua = function(x, target, reduction)
    if x:shape() ~= target:shape() then checks.refuse("the shapes differ, %s and %s", x:shape(), target:shape()) end
    local difference = x - target
    if not tools.traits(difference).is_float then checks.refuse("expected floats, got %s", difference:dtype()) end
    if reduction == "none" then return difference ^ 2 end
    return core.internal.total_of_squares(difference, reduction == "mean")
  end,
  samples = {{"ty.nn.mse_loss(a, b, {reduction = '$'})", {2, 3}, {2, 3}, each = "mean sum none"}},
}

op "internal.total_of_squares" {
  "Gives the sum or the mean of the squares.",
  parameters = "tensor: Tensor, is_mean: boolean", c = "ty_total_of_squares",
  derivative = {tensor = function(g, tensor, is_mean)
    return tensor * (widened(g) * (is_mean and 2 / tensor:numel() or 2))
  end},
}

return op
