-- A tensor as text: its shape, dtype and device, then its values in nested braces. Only what is shown is read.
local checks = require "tycho.checks"
local elements = require "tycho.elements"
local core = require "tycho.core"

local printing = {}

local settings = {precision = 4, threshold = 1000, edge_items = 3, line_width = 80}

local BOUNDS = {precision = {0, 17}, threshold = {0}, edge_items = {1}, line_width = {1}}

-- Past this, the summary of a tensor with many dimensions shows one item at each end of the outer ones.
local LONGEST_SUMMARY = 10000

local GAP = "..."

local function check_setting(name, value)
  local least, most = table.unpack(BOUNDS[name])
  local expected = most and ("an integer from %d to %d"):format(least, most) or ("an integer from %d"):format(least)
  checks.argument(math.type(value) and math.tointeger(value) and value >= least and value <= (most or value), expected,
    name, value)
end

function printing.print_options(options)
  for name, value in pairs(options) do check_setting(name, value) end
  local previous = settings
  settings = {}
  for name, value in pairs(previous) do settings[name] = math.tointeger(options[name] or value) end
  return setmetatable(previous, core.record_metatable)
end

-- For each dimension, how many items to show at either end, or false for all of them.
local function plan_edges(shape)
  local edges, shown = {}, 1
  local is_large = shape:numel() > settings.threshold
  for dim = #shape, 1, -1 do
    local edge = math.min(settings.edge_items, shape[dim])
    if dim < #shape and shown * math.min(2 * edge, shape[dim]) > LONGEST_SUMMARY then edge = 1 end
    edges[dim] = is_large and shape[dim] > 2 * edge and edge
    shown = shown * (edges[dim] and 2 * edge or shape[dim])
  end
  return edges
end

-- Appends what is shown of `tensor` to `values`, and returns nested lists of their places there, with gaps.
local function gather(tensor, edges, dim, values)
  local items = {}
  local function add_run(first, count)
    local run <close> = tensor:narrow(1, first, count)
    for _, item in ipairs(dim == #edges and run:totable() or run) do
      if dim == #edges then values[#values + 1] = item end
      items[#items + 1] = dim == #edges and #values or gather(item, edges, dim + 1, values)
    end
  end
  local edge = edges[dim]
  add_run(1, edge or #tensor)
  if edge then
    items[#items + 1] = GAP
    add_run(-edge, edge)
  end
  return items
end

local function render_row(items, texts, indent)
  local parts, column = {}, indent
  for i, item in ipairs(items) do
    local text = texts[item] or GAP
    local width = utf8.len(text) or #text
    local closing = i == #items and indent + 1 or 1
    if i > 1 then
      local wraps = column + 2 + width + closing > settings.line_width
      parts[#parts + 1] = wraps and ",\n" .. (" "):rep(indent) or ", "
      column = wraps and indent or column + 2
    end
    parts[#parts + 1], column = text, column + width
  end
  return "{" .. table.concat(parts) .. "}"
end

local function render(items, texts, dim, ndim)
  if dim == ndim then return render_row(items, texts, dim) end
  local blocks = {}
  for i, item in ipairs(items) do blocks[i] = item == GAP and GAP or render(item, texts, dim + 1, ndim) end
  return "{" .. table.concat(blocks, (ndim - dim > 1 and ",\n\n" or ",\n") .. (" "):rep(dim)) .. "}"
end

local function body(tensor)
  local shape, dtype = tensor:shape(), tensor:dtype()
  if shape:numel() == 0 then return "{}" end
  if #shape == 0 then return elements.aligned({tensor:totable()}, dtype, settings.precision)[1] end
  local values = {}
  local items = gather(shape:numel() > settings.threshold and tensor or tensor:cpu(), plan_edges(shape), 1, values)
  return render(items, elements.aligned(values, dtype, settings.precision), 1, #shape)
end

function printing.tostring(tensor)
  if core.internal.is_freed(tensor) then return "tensor (freed)" end
  local heading = ("tensor %s %s %s\n"):format(tensor:shape(), tensor:dtype(), tensor:device())
  return heading .. core.functions.scope(body, tensor)
end

return printing
