-- Brings the terms of a gradient to a node, and adds them up.
--
-- A node holds its gradient by a handle of its own. `is_owned` says that nothing else shares that memory.
-- The terms of a half type's gradient add up in float32, and then the node `is_wide`. That starts with the third term:
-- a sum of two is rounded only once anyway, so the `second` is kept aside. Very many `terms` add up in float64.
-- A parameter may instead have a `total` of the caller's, to which each term is added as it comes.
local core = require "tycho.core"
local layouts = require "tycho.gradients.layouts"

local ty, claim, let_go = core.functions, core.internal.claim, core.internal.let_go
local layout_of, free = layouts.of, core.methods.tensor.free

-- What undoes broadcasting and promotion, and completes a gradient that is itself left to broadcast.
local function conversion_for(given, layout)
  local from, to = given.shape, layout.shape
  local extra, dims, expands = #from - #to, {}, #from < #to
  for dim, size in ipairs(from) do
    if dim <= extra or size ~= 1 and to[dim - extra] == 1 then
      dims[#dims + 1] = dim
    elseif size ~= to[dim - extra] then
      expands = true
    end
  end
  dims.keepdim, dims.dtype = #dims > extra or nil, layout.element_size > given.element_size and layout.dtype or nil
  local moves = given.dtype ~= layout.dtype or given.device ~= layout.device
  return {summed = dims[1] and dims, squeezes = dims.keepdim and extra or 0, moves = moves, expands = expands}
end

local function conformed(g, given, layout)
  if given.is_complex and not layout.is_complex then
    g = g:real()
    given = layout_of(g)
  end
  local conversion = given.conversions[layout.type] or conversion_for(given, layout)
  given.conversions[layout.type] = conversion
  if conversion.summed then g = g:sum(conversion.summed) end
  for _ = 1, conversion.squeezes do g = g:squeeze(1) end
  if conversion.moves then g = g:to(layout.options) end
  return conversion.expands and g:expand(layout.shape) or g
end

-- The old handle may be one that this step has yet to send to another node, so it is freed with the step's scope.
local function replace(node, gradient)
  local old = node.gradient
  node.gradient, node.is_owned = claim(gradient), true
  if old then let_go(old) end
end

local function take_second(node)
  local second = node.second
  node.second = nil
  return let_go(second)
end

local function widen(node, dtype)
  local wide = node.gradient and node.gradient:to(dtype)
  replace(node, wide or ty.zeros(node.layout.shape, {dtype = dtype, device = node.layout.device}))
  node.is_wide = true
  if node.second then node.gradient:add_(take_second(node)) end
end

-- ---- Slices that lie side by side, as from `split`, are copied into place. That needs no zeros and no float32. ----

-- Seen as rows of `period`, a gradient that is `unfinished` has values only from the column after `first` to `last`.
local function add_slice(node, layout, g)
  local whole, known = node.layout, node.unfinished
  local period, first = layout.period or whole.numel, (layout.offset - whole.offset) // whole.element_size
  if not layout.run or layout.runs * period ~= whole.numel or first + layout.run > period then return false end
  if not node.gradient then
    replace(node, ty.empty(whole.shape, whole.options))
    known = {period = period, first = first, last = first}
  elseif not known or known.period ~= period or known.last ~= first and known.first ~= first + layout.run then
    return false
  end
  layouts.cut(node.gradient, whole, layout):copy_(g)
  known.first, known.last = math.min(known.first, first), math.max(known.last, first + layout.run)
  node.unfinished = known.last - known.first < period and known or nil
  return true
end

local function zero_the_rest(node)
  local known = node.unfinished
  local rows = node.gradient:view(-1, known.period)
  if known.first > 0 then rows:narrow(2, 1, known.first):fill_(0) end
  if known.last < known.period then rows:narrow(2, known.last + 1, known.period - known.last):fill_(0) end
  node.unfinished = nil
end

-- ---- Other terms ----

local MOST_FLOAT32_TERMS = 256

local function owned_gradient(node)
  if node.unfinished then zero_the_rest(node) end
  node.terms = (node.terms or 0) + 1
  if node.total then return node.total end
  if node.terms == MOST_FLOAT32_TERMS and core.dtypes[node.layout.dtype].real ~= "float64" then
    widen(node, node.layout.is_complex and "complex128" or "float64")
  elseif node.layout.is_half and not node.is_wide then
    widen(node, "float32")
  elseif not node.is_owned then
    replace(node, node.gradient and node.gradient:clone() or ty.zeros(node.layout.shape, node.layout.options))
  end
  return node.gradient
end

local function add(node, g)
  local is_half = node.layout.is_half
  if node.unfinished then zero_the_rest(node) end
  if node.total then
    owned_gradient(node):add_(g)
  elseif not node.gradient then
    node.gradient = claim(g)
  elseif is_half and not node.is_wide and not node.second then
    node.second = claim(g)
  elseif is_half or node.is_owned then
    owned_gradient(node):add_(g)
  else
    replace(node, node.gradient + g)
  end
end

-- Gives the gradient the node's dtype, once all its terms have come.
local function complete(node)
  if node.unfinished then
    zero_the_rest(node)
  elseif node.second then
    replace(node, node.gradient + take_second(node))
  elseif node.is_wide then
    replace(node, node.gradient:to(node.layout.dtype))
    node.is_wide = false
  end
end

local MOST_ADDED_APART = 8

-- Such as the windows of an unfold: at each position of a short dimension, the elements are distinct.
local function add_apart(node, layout, g, dim)
  local part = layouts.cut(owned_gradient(node), node.layout, layout)
  for position = 1, part:size(dim) do part:select(dim, position):add_(g:select(dim, position)) end
end

local function add_overlapping(node, layout, g)
  local whole = node.layout
  local dim = layouts.overlapping_dim(layout, MOST_ADDED_APART)
  if dim then return add_apart(node, layout, g, dim) end
  local total = owned_gradient(node):view(-1)
  if whole.dtype ~= layout.dtype then whole, total = layouts.as_pairs(whole), total:view_as_real():view(-1) end
  local positions = layouts.cut(ty.range(1, whole.numel, {device = whole.device}), whole, layout)
  total:index_add_(1, positions:reshape(-1), g:to(total:dtype()):reshape(-1))
end

-- `g` is the gradient of the view of the node that has that layout.
local function deliver(node, layout, g)
  local whole = node.layout
  if layout == whole then return add(node, g) end
  if layout.is_complex and not whole.is_complex then
    return deliver(node, layouts.as_pairs(layout), g:view_as_real())
  end
  local is_alike = layout.dtype == whole.dtype -- or else it has parts of complex numbers
  if layout.repeated then g = g:sum(layout.repeated, {keepdim = true}) end
  if is_alike and layout.dense_numel == whole.numel then
    add(node, (layout.is_contiguous and g or g:permute(layout.order)):reshape(whole.shape))
  elseif layout.overlaps then
    add_overlapping(node, layout, g)
  elseif node.total or not is_alike or not add_slice(node, layout, g) then
    if node.gradient or node.total then return layouts.cut(owned_gradient(node), whole, layout):add_(g) end
    replace(node, ty.zeros(whole.shape, whole.options)) -- one term needs no wider dtype
    layouts.cut(node.gradient, whole, layout):copy_(g)
  end
end

-- Takes what a derivative gives.
local function send(g, node, layout)
  if not (g and node) then return end
  local given = layout_of(g)
  if not given then -- A function that adds to a few places. A node with a gradient needs no zeros for the rest.
    if (node.gradient or node.total) and layout == node.layout then return g(owned_gradient(node)) end
    return deliver(node, layout, g(ty.zeros(layout.shape, layout.options)))
  end
  if given.type ~= layout.type then g = conformed(g, given, layout) end
  if layout == node.layout then return add(node, g) end
  return deliver(node, layout, g)
end

local function forget(node)
  if node.gradient then free(node.gradient) end
  node.gradient = nil
end

-- Makes it ready for another backward pass, also after one that failed.
local function reset(node)
  forget(node)
  if node.second then free(node.second) end
  node.second, node.terms, node.is_owned, node.is_wide, node.unfinished = nil, nil, nil, nil, nil
end

return {add = add, send = send, owned_gradient = owned_gradient, complete = complete, forget = forget, reset = reset}
