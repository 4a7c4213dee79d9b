-- ty.plot: checks what it is given, and has a figure drawn in the terminal or into an SVG file.
local axes = require "tycho.plots.axes"
local checks = require "tycho.checks"
local core = require "tycho.core"
local series = require "tycho.plots.series"

---@class tycho.plots.Figure
---@field [integer] tycho.plots.Series
---@field x tycho.plots.Axis
---@field y tycho.plots.Axis
---@field title? string
---@field has_legend boolean
---@field notes string[] What could not be drawn.

local plots = {}

local KINDS = {line = true, scatter = true, histogram = true}

-- Control characters would drive a terminal, and neither they nor stray bytes may be in XML.
local function printable(text)
  return (text:gsub("[^ -~][\128-\191]*", function(character)
    local code = utf8.len(character) == 1 and utf8.codepoint(character) or 0xFFFF
    return code < 0xA0 and " " or code | 1 == 0xFFFF and "?" or nil
  end))
end

local function text_option(options, name)
  checks.argument(options[name] == nil or type(options[name]) == "string", "a string", name, options[name])
  return options[name] and printable(options[name])
end

-- Gives a string for each series, from a list of them or from one that stands for all.
local function for_each(options, name, count)
  local given, list = options[name], {}
  if type(given) == "table" and #given ~= count then
    checks.refuse("there are %d series, but '%s' has %d entries", count, name, #given)
  end
  for i = 1, count do list[i] = text_option({[name] = type(given) == "table" and given[i] or given}, name) end
  return list
end

local function set_kinds(figure, options)
  local kinds = for_each(options, "kind", #figure)
  for i, one in ipairs(figure) do
    one.kind = kinds[i] or "line"
    checks.argument(KINDS[one.kind], "'line', 'scatter' or 'histogram'", "kind", one.kind)
    if (one.kind == "histogram") ~= (figure[1].kind == "histogram") then
      checks.refuse("a histogram cannot share a plot with another kind")
    end
  end
end

local function figure_of(x, y, options)
  local figure, names = series.read(x, y)
  figure.title, figure.notes = text_option(options, "title"), {}
  figure.has_legend = #figure > 1 or options.labels ~= nil
  figure.x = axes.new(text_option(options, "xlabel"), "xscale", options.xscale)
  figure.y = axes.new(text_option(options, "ylabel"), "yscale", options.yscale)
  if names then
    if figure.x.is_log then checks.refuse("strings have no logarithmic scale") end
    function figure.x.name_of(position) return printable(names[position]) end
  end
  set_kinds(figure, options)
  for i, label in pairs(for_each(options, "labels", #figure)) do figure[i].label = label end
  if figure[1].kind == "histogram" then
    if y then checks.refuse("a histogram takes only the values to count") end
    require "tycho.plots.histograms".count(figure, options.bins)
  else
    if options.bins then checks.refuse("'bins' goes with kind = 'histogram'") end
    figure.x.is_whole = y == nil
    series.measure(figure)
  end
  return figure
end

---@param x any The values, if there is no `y`.
---@param y any
---@param options tycho.Plot
function plots.plot(x, y, options)
  local file = options.file
  checks.argument(file == nil or type(file) == "string" and file:lower():find("%.svg$"), "a path that ends in .svg",
    "file", file)
  local canvas = require(file and "tycho.plots.svg" or "tycho.plots.terminal")
  local text = core.functions.scope(function() return canvas.draw(figure_of(x, y, options), options) end)
  if file then core.internal.write_file(file, text) else print(text) end
end

return plots
