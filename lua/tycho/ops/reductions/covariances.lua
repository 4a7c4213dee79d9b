-- How variables vary together, computed in float64. Each is a row, and each observation a column.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local KEEP = {keepdim = true, dtype = "float64"}

-- The CPU would convert the elements once for the means and again for the differences, so it changes a wide copy.
-- Rows that are float64 already are changed in place, so they must not be the caller's.
local function centred(rows)
  if not rows:is_cpu() then return rows - rows:mean(2, KEEP) end
  rows = rows:to("float64")
  return rows:sub_(rows:mean(2, KEEP))
end

-- For float64 it also gives what each row was divided by: exactly 1, unless its squares might overflow or vanish.
local function deviations_of(tensor)
  if tensor:dim() > 2 then tools.refuse_shape("a vector or a matrix", tensor) end
  local rows, scales = tensor:dim() == 2 and tensor or tensor:reshape(1, tensor:numel()), nil
  if rows:dtype() == "float64" then
    local largest = rows:detach():norm(2, {p = math.huge, keepdim = true}):maximum(2 ^ -1022)
    scales = largest / largest:clamp(2 ^ -400, 2 ^ 400)
    rows = rows / scales
  end
  rows = centred(rows)
  if tensor:element_size() == 8 then rows = centred(rows) end -- takes what rounding has left
  return rows, scales
end

-- Gives the products of the deviations with their conjugates, and the number of observations.
local function complex_products(tensor)
  if tensor:dim() > 2 then tools.refuse_shape("a vector or a matrix", tensor) end
  local rows = (tensor:dim() == 2 and tensor or tensor:reshape(1, tensor:numel())):to("complex128")
  for _ = 1, 2 do rows = rows - rows:mean(2, {keepdim = true}) end
  return rows:matmul(rows:conj():t()), rows:size(2)
end

op "internal.gram" {
  "Gives rows:matmul(rows:t()).",
  parameters = "rows: Tensor", c = "ty_gram",
  derivative = {rows = function(g, rows) return (g + g:t()):matmul(rows) end},
}

op "cov" {
  "Gives the covariances of variables, which are the rows of a matrix, or of one vector.",
  autocast = "float32",
  parameters = "tensor: Tensor", options = {"correction: number = 1 -- What is taken off the count before dividing."},
  lua = function(tensor, correction)
    checks.argument(correction == correction, "a number", "correction", correction)
    if tensor:is_complex() then
      local products, count = complex_products(tensor)
      return (products / math.max(count - 1.0 * correction, 0)):squeeze():to(tensor:dtype())
    end
    local rows, scales = deviations_of(tensor)
    local products = core.internal.gram(rows) / math.max(rows:size(2) - 1.0 * correction, 0)
    if scales then products = products * scales:minimum(scales:t()) * scales:maximum(scales:t()) end
    return products:squeeze():to(tools.float_dtype(tensor))
  end,
  samples = {{"a:cov(), a[1]:cov{correction = 0}", {3, 5}}},
}

op "corrcoef" {
  "Gives the correlation coefficients of variables, which are the rows of a matrix, or of one vector.",
  autocast = "float32",
  parameters = "tensor: Tensor",
  lua = function(tensor)
    if tensor:is_complex() then
      local products = complex_products(tensor)
      local lengths = products:diagonal():real():sqrt()
      return (products / lengths:outer(lengths)):view_as_real():clamp(-1, 1):view_as_complex():squeeze()
        :to(tensor:dtype())
    end
    local rows = deviations_of(tensor)
    local products = core.internal.gram(rows)
    local lengths = products:diagonal():sqrt()
    return (products / lengths:outer(lengths)):clamp(-1, 1):squeeze():to(tools.float_dtype(tensor))
  end,
  samples = {{"a:corrcoef()", {3, 5}}},
}

return op
