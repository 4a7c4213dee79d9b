-- Goes through a matrix in a file a piece at a time. A small model's embeddings, as a file has them, can be larger
-- than the whole model once it is quantised.
local core = require "tycho.core"
local quantized = require "tycho.quantized"
local ty = require "tycho"

local load_rows = core.internal.load_rows

local pieces = {}

-- Each piece costs a pass over the file's header, so there are few.
local MOST_PIECES = 32

-- Each piece is whole strips.
local function rows_in_piece(rows)
  return math.max(math.ceil(rows / (MOST_PIECES * quantized.STRIP_ROWS)), 1) * quantized.STRIP_ROWS
end

---Gives the shape of a tensor or a quantised matrix, and one of its kind that has no rows.
---@param path string
---@param key string
---@return tycho.Shape
---@return any
function pieces.describe(path, key)
  local none, rows = load_rows(path, key, 0, 0)
  return ty.shape{rows, table.unpack(none:shape(), 2)}, none
end

---Whether two tensors of a file have the same dtype, shape and elements.
---@param path string
---@param key string
---@param other_key string
---@return boolean
function pieces.are_equal(path, key, other_key)
  local shape, none = pieces.describe(path, key)
  local other_shape, other = pieces.describe(path, other_key)
  if shape ~= other_shape or none:dtype() ~= other:dtype() then return false end
  local count = rows_in_piece(shape[1])
  local function agrees(skipped)
    return load_rows(path, key, skipped, count):equal((load_rows(path, other_key, skipped, count)))
  end
  for skipped = 0, shape[1] - 1, count do
    if not ty.scope(agrees, skipped) then return false end
  end
  return true
end

-- The error for a value that cannot be quantised counts rows from the start of its piece.
local function with_row_in_whole(problem, skipped)
  if type(problem) ~= "string" then return problem end
  return (problem:gsub(" at {(%d+),", function(row) return (" at {%d,"):format(tonumber(row) + skipped) end))
end

---Gives the whole of a matrix, in the format that `quantize` gives its pieces.
---@param path string
---@param key string
---@param rows integer
---@param quantize fun(piece: any): tycho.Quantized
---@return tycho.Quantized
function pieces.quantize(path, key, rows, quantize)
  return quantized.from_pieces(rows, rows_in_piece(rows), function(skipped, count)
    local is_done, result = pcall(quantize, (load_rows(path, key, skipped, count)))
    return is_done and result or error(with_row_in_whole(result, skipped), 0)
  end)
end

return pieces
