-- The gradients of the two factors of a matrix product.
local tools = require "tycho.ops.tools"

local scaled, transposed = tools.scaled, tools.transposed

local gradients = {}

-- The gradient of a transposed view is computed transposed, so that it reaches the matrix behind it with no copy.
local function is_transposed(layout)
  return not layout.is_contiguous and layout.strides[#layout.strides - 1] == 1
end

local function product_for(layout, left, right)
  return is_transposed(layout) and transposed(transposed(right):matmul(transposed(left))) or left:matmul(right)
end

local function outer_for(layout, left, right)
  if is_transposed(layout) then return transposed(right:unsqueeze(-1) * left:unsqueeze(-2)) end
  return left:unsqueeze(-1) * right:unsqueeze(-2)
end

function gradients.of_left(g, right, layout)
  if right:dim() == 1 then return #layout.shape == 1 and g * right or outer_for(layout, g, right) end
  if #layout.shape == 1 then return right:matmul(g:unsqueeze(-1)):squeeze(-1) end
  return product_for(layout, g, transposed(right))
end

function gradients.of_right(g, left, layout)
  local ndim = #layout.shape
  if left:dim() == 1 then return ndim == 1 and g * left or outer_for(layout, left, g) end
  if ndim <= 2 and left:dim() > 2 then -- One product sums over the batch.
    left, g = left:flatten(1, -2), g:flatten(1, -ndim)
  end
  return ndim == 1 and g:matmul(left) or product_for(layout, transposed(left), g)
end

-- ---- Of beta * c + alpha * a * b. With a beta of 0, c is not read ----

function gradients.of_addend(g, beta)
  return beta ~= 0 and scaled(g, beta) or nil
end

function gradients.of_scaled_left(g, b, alpha, input_layout)
  return scaled(gradients.of_left(g, b, input_layout), alpha)
end

function gradients.of_scaled_right(g, a, alpha, input_layout)
  return scaled(gradients.of_right(g, a, input_layout), alpha)
end

return gradients
