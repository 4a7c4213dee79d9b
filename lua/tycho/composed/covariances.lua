-- How variables vary together, computed in float64. Each is a row, and each observation a column.
local checks = require "tycho.checks"

local covariances = {}

-- Also gives what each row was divided by: exactly 1, unless its squares might overflow or vanish.
local function deviations_of(tensor)
  if tensor:dim() > 2 then checks.refuse("expected a vector or a matrix, got shape %s", tensor:shape()) end
  local rows = (tensor:dim() == 2 and tensor or tensor:reshape(1, tensor:numel())):to("float64")
  local largest = rows:detach():norm(2, {p = math.huge, keepdim = true}):maximum(2 ^ -1022)
  local scales = largest / largest:clamp(2 ^ -400, 2 ^ 400)
  rows = rows / scales
  for _ = 1, 2 do rows = rows - rows:mean(2, {keepdim = true}) end -- the second takes what rounding has left
  return rows, scales
end

local function as_result(matrix, tensor)
  return matrix:squeeze():to(tensor:dtype():find("float") and tensor:dtype() or "float32")
end

function covariances.cov(tensor, options)
  local correction = checks.option(options, "correction", "number", 1)
  checks.argument(correction == correction, "a number", "correction", correction)
  local rows, scales = deviations_of(tensor)
  local scaled = rows:matmul(rows:t()) / math.max(rows:size(2) - 1.0 * correction, 0)
  return as_result(scaled * scales:minimum(scales:t()) * scales:maximum(scales:t()), tensor)
end

function covariances.corrcoef(tensor)
  local rows = deviations_of(tensor)
  local products = rows:matmul(rows:t())
  local lengths = products:diagonal():sqrt()
  return as_result((products / lengths:outer(lengths)):clamp(-1, 1), tensor)
end

return covariances
