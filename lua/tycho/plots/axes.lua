-- An axis: its range, where values lie on it, and its ticks. A logarithmic one works on the logarithms.
local checks = require "tycho.checks"
local scale = require "tycho.terminal.scale"

---@class tycho.plots.Axis
---@field label? string
---@field is_log boolean
---@field low? number Nil while it has no values.
---@field high? number
---@field is_whole? boolean Its ticks are whole numbers.
---@field name_of? fun(position: integer): string For an axis of strings.
local Axis = {}
Axis.__index = Axis

-- A round number this share of the range beyond an end still gets its tick.
local SLACK = 0.01

---@param label string?
---@param option string The name under which `kind` was given.
---@param kind any
---@return tycho.plots.Axis
function Axis.new(label, option, kind)
  checks.argument(kind == nil or kind == "linear" or kind == "log", "'linear' or 'log'", option, kind)
  return setmetatable({label = label, is_log = kind == "log"}, Axis)
end

---@param values tycho.Tensor
---@return tycho.Tensor
function Axis:transform(values)
  return self.is_log and values:maximum(0):log10() or values
end

---@return string
function Axis:unplaceable()
  return self.is_log and "not finite and positive" or "not finite"
end

---Widens the range to some finite values, and counts them.
---@param values tycho.Tensor
---@return integer
function Axis:include(values)
  if #values == 0 then return 0 end
  self.low, self.high = scale.bounds({values:min():item(), values:max():item()}, self.low, self.high)
  return #values
end

---Where values lie, from 0 to 1.
---@generic T: number|tycho.Tensor
---@param values T
---@return T
function Axis:share(values)
  local low, high = self.low, self.high
  if low == high then return values * 0 + 0.5 end
  local unit = scale.is_finite(high - low) and 1 or 0.5
  return (values * unit - low * unit) / (high * unit - low * unit)
end

-- Whole numbers keep all their digits, as they are often counts or years.
local function text_of(value, digits)
  local is_whole = math.abs(value) < 1e15 and math.tointeger(value)
  return (is_whole and "%d" or ("%%.%dg"):format(digits)):format(value)
end

---@return string low, string high
function Axis:ends()
  local low, high = self.low or 0, self.high or 0
  if self.name_of then return self.name_of(low // 1), self.name_of(high // 1) end
  if self.is_log then low, high = 10 ^ low, 10 ^ high end
  local spread = math.max(math.abs(low), math.abs(high)) / (high - low)
  local digits = low == high and 7 or math.max(4, math.min(17, math.log(spread, 10) + 3)) // 1
  return text_of(low, digits), text_of(high, digits)
end

-- The multiples between two numbers of a step of 1, 2 or 5 times a power of ten, and a format that tells them apart.
local function round_numbers(low, high, most, least_step)
  local size = math.max(math.abs(low), math.abs(high))
  local rough = math.max(high / most - low / most, least_step, size * 0x1p-50, 0x1p-1020)
  local exponent, step, values = math.floor(math.log(rough, 10)), 0, {}
  for _, factor in ipairs{10, 5, 2, 1} do
    if factor * 10.0 ^ exponent >= rough * 0.999 then step = factor * 10.0 ^ exponent end
  end
  for count = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do values[#values + 1] = count * step end
  return values, ("%%.%dg"):format(math.max(7, math.floor(math.log(math.max(size, step), 10)) - exponent + 1))
end

---@param most integer About how many there is room for.
---@return {share: number, text: string}[]
function Axis:ticks(most)
  local low, high, ticks = self.low, self.high, {}
  if not (low and high) then return ticks end
  local is_within_decades = self.is_log and high - low < 2
  local function plain(value) return is_within_decades and 10 ^ value or value end
  local is_whole = self.name_of or self.is_whole or self.is_log and not is_within_decades
  local slack = not self.name_of and math.max(-low, high) < 1e300 and SLACK * (high - low) or 0
  local values, format = round_numbers(plain(low - slack), plain(high + slack), most, is_whole and 1 or 0)
  if low == high or not values[2] then
    local first, last = self:ends()
    return {{share = self:share(low), text = first}, low ~= high and {share = 1, text = last} or nil}
  end
  for i, value in ipairs(values) do
    local shown = self.is_log and not is_within_decades and 10 ^ value or value
    ticks[i] = {
      share = self:share(is_within_decades and math.log(value, 10) or value),
      text = self.name_of and self.name_of(value // 1) or format:format(shown),
    }
  end
  return ticks
end

return Axis
