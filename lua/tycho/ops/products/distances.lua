-- The distances between the rows of matrices.
local core = require "tycho.core"
local dimensions = require "tycho.ops.reductions.dimensions"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local widened = tools.widened

local MOST_DIFFERENCES = 1 << 22

-- Adds to the gradient of `other`, and gives that of the rows.
local function of_some_distances(g, rows, other, p, by_other)
  local differences = rows:unsqueeze(-2) - other:unsqueeze(-3)
  local distances = differences:norm(-1, {p = p})
  local terms = assert(dimensions.of_norm(g, differences, distances, -1, p, differences:shape()))
  by_other:sub_(terms:sum(-3))
  return terms:sum(-2)
end

-- It takes a few rows at a time, as all differences would not fit in memory.
local function by_differences(g, tensor, other, p)
  local shape = {table.unpack(g:shape())}
  shape[#shape - 1], shape[#shape] = other:size(-2), other:size(-1)
  local by_other, by_rows = tools.zeros(shape, g), {}
  local at_once = math.max(MOST_DIFFERENCES // by_other:numel(), 1)
  local rows = tensor:split(at_once, -2)
  for i, piece in ipairs(g:split(at_once, -2)) do
    by_rows[i] = core.functions.scope(of_some_distances, piece, rows[i], other, p, by_other)
  end
  return core.functions.cat(by_rows, -2), by_other
end

-- The kernel has no derivative of its own, and does not share a gradient among equal maxima.
local function of_distances(g, tensor, other, p, wanted, nested)
  if p == 0 or g:numel() * tensor:size(-1) == 0 then return nil end
  g, tensor, other = widened(g), widened(tensor), widened(other)
  if nested or p == math.huge then return by_differences(g, tensor, other, p) end
  g = g:contiguous()
  -- They are not saved, so that a script may overwrite them. A p of 1 does not read them.
  local distances = p == 1 and g or tensor:cdist(other, {p = p})
  local gradient = core.internal.cdist_gradient
  return wanted.tensor and gradient(g, distances, tensor, other, p, false) or nil,
    wanted.other and gradient(g, distances, other, tensor, p, true) or nil
end

op "cdist" {
  "Gives the distance from each row of a matrix to each row of another, or does so for broadcast batches of them.",
  autocast = "float32",
  parameters = "tensor: Tensor, other: Tensor",
  options = {"p: magnitude = 2 -- The order of the norm, which may be 0 or infinite."},
  c = "ty_cdist",
  derivative = {["tensor other"] = of_distances},
  samples = {
    {"a:cdist(b)", {5, 3}, {4, 3}},
    {"a:cdist(b, {p = $})", {2, 1, 3, 4}, {3, 2, 4}, each = "0 0.5 1 3 math.huge"},
  },
}

op "internal.cdist_gradient" {
  "Gives the gradient of `tensor`. If `transposed`, the distances are those from `other` to it.",
  parameters = "gradient: Tensor, distances: Tensor, tensor: Tensor, other: Tensor, p: magnitude, transposed: boolean",
  c = "ty_cdist_gradient", derivative = "none",
}

return op
