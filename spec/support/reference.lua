-- Array operations in plain Lua, on a flat row-major list and a shape. They share no code with Tycho.
local reference = {}

function reference.numel(shape)
  local count = 1
  for _, size in ipairs(shape) do count = count * size end
  return count
end

function reference.describe(shape)
  return "{" .. table.concat(shape, ",") .. "}"
end

function reference.flatten(nested)
  local flat, count = {}, 0
  local function visit(list)
    for i = 1, #list do
      local item = list[i]
      if type(item) == "table" then
        visit(item)
      else
        count = count + 1
        flat[count] = item
      end
    end
  end
  visit{nested}
  return flat
end

function reference.shape_of(nested)
  local shape = {}
  while type(nested) == "table" do
    shape[#shape + 1] = #nested
    nested = nested[1]
  end
  return shape
end

function reference.map(values, f)
  local results = {}
  for i = 1, #values do results[i] = f(values[i], i) end
  return results
end

function reference.zip(left, right, f)
  local results = {}
  for i = 1, #left do results[i] = f(left[i], right[i]) end
  return results
end

-- Repeatable integers in low..high with no short period, so that a misplaced element changes the result.
function reference.integers(count, low, high, seed)
  local values, state, span = {}, seed or 1, high - low + 1
  for i = 1, count do
    state = state * 6364136223846793005 + 1442695040888963407
    values[i] = low + (state >> 33) % span
  end
  return values
end

function reference.row_major_strides(shape)
  local strides, stride = {}, 1
  for d = #shape, 1, -1 do
    strides[d] = stride
    stride = stride * shape[d]
  end
  return strides
end

-- Where each element of a strided view lies in its storage, in row-major order.
function reference.positions(shape, strides, first)
  local positions = {first or 1}
  for d, size in ipairs(shape) do
    local longer, count, stride = {}, 0, strides[d]
    for i = 1, #positions do
      for step = 0, size - 1 do
        count = count + 1
        longer[count] = positions[i] + step * stride
      end
    end
    positions = longer
  end
  return positions
end

function reference.take(values, positions)
  local taken = {}
  for i = 1, #positions do taken[i] = values[positions[i]] end
  return taken
end

function reference.broadcast(values, shape, target)
  local own, strides, added = reference.row_major_strides(shape), {}, #target - #shape
  for d = 1, #target do
    strides[d] = (d > added and shape[d - added] ~= 1) and own[d - added] or 0
  end
  return reference.take(values, reference.positions(target, strides))
end

-- The lists that a reduction over `dims` (all of them if empty) folds, one per result, and the result's shape.
function reference.groups(values, shape, dims)
  local is_reduced = {}
  for _, d in ipairs(dims) do is_reduced[d] = true end
  local kept, reduced = {shape = {}, strides = {}}, {shape = {}, strides = {}}
  for d, stride in ipairs(reference.row_major_strides(shape)) do
    local side = (#dims == 0 or is_reduced[d]) and reduced or kept
    table.insert(side.shape, shape[d])
    table.insert(side.strides, stride)
  end
  local offsets = reference.positions(reduced.shape, reduced.strides, 0)
  local groups = reference.map(reference.positions(kept.shape, kept.strides), function(first)
    local group = {}
    for i = 1, #offsets do group[i] = values[first + offsets[i]] end
    return group
  end)
  return groups, kept.shape
end

-- `count` products of a rows×inner by an inner×columns matrix, stored one after another.
function reference.matmul(left, right, rows, inner, columns, count)
  local products = {}
  for batch = 0, (count or 1) - 1 do
    for row = 0, rows - 1 do
      local left_base = (batch * rows + row) * inner + 1
      for column = 1, columns do
        local sum, right_base = 0, batch * inner * columns + column
        for k = 0, inner - 1 do sum = sum + left[left_base + k] * right[right_base + k * columns] end
        products[#products + 1] = sum
      end
    end
  end
  return products
end

function reference.index_select(values, shape, dim, index)
  local inner = reference.row_major_strides(shape)[dim]
  local selected = {}
  for block = 0, reference.numel{table.unpack(shape, 1, dim - 1)} - 1 do
    for _, position in ipairs(index) do
      local first = (block * shape[dim] + position - 1) * inner + 1
      table.move(values, first, first + inner - 1, #selected + 1, selected)
    end
  end
  return selected
end

-- Each part is {values =, shape =}.
function reference.cat(parts, dim)
  local joined = {}
  for block = 0, reference.numel{table.unpack(parts[1].shape, 1, dim - 1)} - 1 do
    for _, part in ipairs(parts) do
      local length = reference.numel{table.unpack(part.shape, dim)}
      table.move(part.values, block * length + 1, (block + 1) * length, #joined + 1, joined)
    end
  end
  return joined
end

return reference
