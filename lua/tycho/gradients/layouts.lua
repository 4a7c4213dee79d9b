-- Where a tensor's elements lie in its memory. Views are not taped: the layout of a view says all that its gradient
-- needs, whichever calls made it.
local core = require "tycho.core"

local ty, internal = core.functions, core.internal
local locate = internal.locator()

local layouts = {}

local MOST_REMEMBERED = 2000

local known, known_count = {}, 0

local function by_falling_stride(strides)
  local order = {}
  for dim = 1, #strides do order[dim] = dim end
  table.sort(order, function(a, b) return strides[a] > strides[b] or strides[a] == strides[b] and a < b end)
  return order
end

-- `repeated` lists the expanded dimensions. With those cut to one element, the sizes are `distinct`, and the elements
-- may still overlap, or else may fill a block of `dense_numel` of them.
local function study_strides(layout)
  local distinct, repeated, reach, count = {}, {}, 0, 1
  for dim, size in ipairs(layout.shape) do
    distinct[dim] = layout.strides[dim] == 0 and 1 or size
    if distinct[dim] ~= size then repeated[#repeated + 1] = dim end
  end
  layout.order = by_falling_stride(layout.strides)
  for i = #distinct, 1, -1 do
    local size, stride = distinct[layout.order[i]], layout.strides[layout.order[i]]
    if size > 1 and stride <= reach then layout.overlaps = true end
    reach, count = reach + (size - 1) * stride, count * size
  end
  layout.distinct, layout.repeated = distinct, repeated[1] and repeated
  layout.dense_numel = not layout.overlaps and reach + 1 == count and count
end

-- A slice along one dimension is `runs` of adjacent elements, each of length `run` and `period` after the one before.
local function study_runs(layout)
  local run, runs, period = 1, 1, nil
  for i = #layout.order, 1, -1 do
    local size, stride = layout.distinct[layout.order[i]], layout.strides[layout.order[i]]
    if size > 1 and stride == run and not period then
      run = run * size
    elseif size > 1 then
      period = period or stride
      if stride ~= period * runs then return end
      runs = runs * size
    end
  end
  layout.run, layout.runs, layout.period = run, runs, period
end

local function completed(dtype, device, shape, strides, offset, is_contiguous)
  local traits = core.dtypes[dtype]
  local layout = {
    shape = shape, strides = strides, offset = offset, numel = shape:numel(),
    dtype = dtype, device = device, element_size = traits.size, is_contiguous = is_contiguous,
    is_inexact = traits.is_float or traits.is_complex, is_complex = traits.is_complex, is_half = traits.is_half,
    options = {dtype = dtype, device = device},
    type = tostring(shape) .. dtype .. device, conversions = {},
  }
  study_strides(layout)
  if layout.numel > 0 then study_runs(layout) end
  return layout
end

local function study(tensor)
  return completed(tensor:dtype(), tensor:device(), tensor:shape(), tensor:strides(), tensor:byte_offset(),
    tensor:is_contiguous())
end

local function remember(key, layout)
  if known_count == MOST_REMEMBERED then
    for old in pairs(known) do known[old] = nil end
    known_count = 0
  end
  known[key], known_count = layout, known_count + 1
  return layout
end

---Gives the layout, which is shared and must not be changed, then the tensor's alias group, and its memory's version,
---bytes and first alias group. For a value that is not a live tensor it gives nothing.
layouts.of = internal.layout_finder(known, function(key, tensor) return remember(key, study(tensor)) end)

---The layout of all the tensor's memory, as a vector.
function layouts.around(tensor)
  local size, bytes = tensor:element_size(), select(3, locate(tensor))
  local start = tensor:byte_offset() % size
  local key = ("around %d to %d, %s %s"):format(start, bytes, tensor:dtype(), tensor:device())
  return known[key]
    or remember(key, completed(tensor:dtype(), tensor:device(), ty.shape{(bytes - start) // size}, {1}, start, true))
end

-- The dimensions by falling stride, merged where there is no gap between them. `packed` is the stride in a copy.
local function merged_dims(layout)
  local dims, packed = {}, 1
  for dim = #layout.shape, 1, -1 do
    local size, stride, inner = layout.shape[dim], layout.strides[dim], dims[#dims]
    if inner and stride == inner.stride * inner.size then
      inner.size = inner.size * size
    elseif size > 1 then
      dims[#dims + 1] = {size = size, stride = stride, packed = packed, reach = 0}
    end
    packed = packed * size
  end
  table.sort(dims, function(a, b) return a.stride > b.stride end)
  return dims
end

-- Converts a distance in memory to the one in a copy. Each dimension's `reach` grows by its part of `times` such
-- steps. Gives nil if those would land in a gap, or pass the end of a dimension.
local function without_gaps(dims, distance, times)
  local packed = 0
  for _, dim in ipairs(dims) do
    local steps = distance // dim.stride
    distance, packed, dim.reach = distance % dim.stride, packed + steps * dim.packed, dim.reach + steps * times
    if dim.reach >= dim.size then return nil end
  end
  return distance == 0 and packed or nil
end

local function study_within(view, whole)
  if whole.overlaps or whole.repeated or view.offset < whole.offset or view.dtype ~= whole.dtype then return false end
  local dims, size, strides = merged_dims(whole), whole.element_size, {}
  local first = without_gaps(dims, (view.offset - whole.offset) // size, 1)
  if not first then return false end
  local is_contiguous, after = true, view.numel
  for dim, count in ipairs(view.shape) do
    after = after // count
    strides[dim] = count == 1 and after or without_gaps(dims, view.strides[dim], count - 1)
    if not strides[dim] then return false end
    is_contiguous = is_contiguous and strides[dim] == after
  end
  return completed(view.dtype, view.device, view.shape, strides, whole.offset + first * size, is_contiguous)
end

---The layout that `view` would have if `whole` were contiguous, or false if no strides among its elements can say that.
function layouts.within(view, whole)
  local key = ("%p within %p"):format(view, whole) -- The entry holds both, so that the addresses stay theirs.
  return (known[key] or remember(key, {study_within(view, whole), view, whole}))[1]
end

---Gives a dimension of at most that size without which the elements would not overlap, if there is one.
function layouts.overlapping_dim(layout, most)
  for dim, size in ipairs(layout.distinct) do
    local rest = {shape = {table.unpack(layout.distinct)}, strides = layout.strides}
    rest.shape[dim] = 1
    study_strides(rest)
    if size <= most and not rest.overlaps then return dim end
  end
end

---Whether `part` has the dtype of `whole`, or one has the parts of the other, and it starts on an element of either.
function layouts.fits(part, whole)
  return core.dtypes[part.dtype].real == core.dtypes[whole.dtype].real
    and (part.offset - whole.offset) % math.min(part.element_size, whole.element_size) == 0
end

---The layout of view_as_real.
function layouts.as_pairs(layout)
  if layout.as_pairs then return layout.as_pairs end
  local sizes, strides = {table.unpack(layout.shape)}, {}
  for dim, stride in ipairs(layout.strides) do strides[dim] = 2 * stride end
  sizes[#sizes + 1], strides[#sizes + 1] = 2, 1
  layout.as_pairs = completed(core.dtypes[layout.dtype].real, layout.device, ty.shape(sizes), strides, layout.offset,
    layout.is_contiguous)
  return layout.as_pairs
end

---`tensor` is laid out like `whole`. Gives the view of it that matches `part`, with expanded dimensions cut to 1.
function layouts.cut(tensor, whole, part)
  if part.is_complex and not whole.is_complex then
    return layouts.cut(tensor, whole, layouts.as_pairs(part)):view_as_complex()
  elseif whole.is_complex and not part.is_complex then
    tensor = tensor:view(-1):view_as_real()
  end
  return internal.strided(tensor, (part.offset - whole.offset) // part.element_size, part.distinct, part.strides)
end

return layouts
