-- How variables vary together. Each is a row, and each observation a column.
local checks = require "tycho.checks"

local covariances = {}

-- Also gives the dtype of the result. The second mean is what the rounding of the first has left.
local function deviations_of(tensor)
  if tensor:dim() > 2 then checks.refuse("expected a vector or a matrix, got shape %s", tensor:shape()) end
  local dtype, is_float = tensor:dtype(), tensor:dtype():find("float")
  local is_wide = dtype == "float64" or not is_float and tensor:element_size() >= 4
  local rows = tensor:to(is_wide and "float64" or "float32")
  if rows:dim() < 2 then rows = rows:reshape(1, rows:numel()) end
  for _ = 1, 2 do rows = rows - rows:mean(2, {keepdim = true}) end
  return rows, is_float and dtype or "float32"
end

function covariances.cov(tensor, options)
  local correction = checks.option(options, "correction", "number", 1)
  checks.argument(correction == correction, "a number", "correction", correction)
  local rows, dtype = deviations_of(tensor)
  return (rows:matmul(rows:t()) / math.max(rows:size(2) - 1.0 * correction, 0)):squeeze():to(dtype)
end

-- The rows are scaled first, as their covariances may overflow or vanish.
function covariances.corrcoef(tensor)
  local rows, dtype = deviations_of(tensor)
  if rows:size(2) == 0 then return covariances.cov(tensor, {}) end
  local units = rows / rows:norm(2, {keepdim = true})
  return units:matmul(units:t()):clamp(-1, 1):squeeze():to(dtype)
end

return covariances
