-- Python's arithmetic and comparisons. Its integers have no bound, so one that leaves 64 bits is refused.
local limits = require "tycho.text.jinja.limits"
local printing = require "tycho.text.jinja.printing"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local kind_of, number = values.kind, values.number

---The binary operators, by their symbols.
---@type table<string, fun(a: any, b: any): any>
local operators = {}

local function divisor(x)
  return x ~= 0 and x or refuse("division by zero")
end

local function power(a, b)
  -- Whether Jinja takes -2 ** n for (-2) ** n depends on which operands are constants.
  if a < 0 or a == 0 and 1 / a < 0 then refuse("a power of a negative number is not supported") end
  if b < 0 then divisor(a) end
  if math.type(a) == "float" or math.type(b) == "float" or b < 0 then return a ^ b end
  local result = 1
  while b > 0 do result, a, b = b & 1 == 1 and result * a or result, a * a, b >> 1 end
  return result
end

-- Python rounds the quotient of floats so that it agrees with the remainder: 1 // 0.1 is 9.
local function floor_divide(a, b)
  local quotient = a // divisor(b)
  if math.type(quotient) == "integer" or quotient == 0 then return quotient end
  local rest = math.fmod(a, b)
  quotient = (a - rest) / b - (rest ~= 0 and (rest < 0) ~= (b < 0) and 1 or 0)
  return quotient // 1 + (quotient % 1 > 0.5 and 1 or 0)
end

local function remainder(a, b)
  local result = a % divisor(b)
  return result == 0 and math.abs(result) * (b < 0 and -1 or 1) or result
end

local ARITHMETIC = {
  ["+"] = function(a, b) return a + b end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["/"] = function(a, b) return a / divisor(b) end,
  ["//"] = floor_divide, ["%"] = remainder, ["**"] = power,
}

-- ---- The same symbols on strings and lists. Each gives nil for operands that it does not take. ----

local HTML = {["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["'"] = "&#39;", ['"'] = "&#34;"}

-- Jinja escapes for HTML whatever is added to a string from `safe`, and some published templates do add to one.
local function escaped(value)
  if kind_of(value) == "markup" then return value.text end
  return strings.gsub(values.expect(value, "string", "'+'"), "[&<>'\"]", function(c) return HTML[c] end)
end

local function concatenate(a, b)
  local kind = kind_of(a)
  if kind == "markup" or kind_of(b) == "markup" then
    return {kind = "markup", text = strings.join{escaped(a), escaped(b)}}
  end
  if kind ~= kind_of(b) then return nil end
  if kind == "string" then return strings.concatenate(a, b) end
  if kind ~= "list" and kind ~= "tuple" then return nil end
  limits.items(#a + #b)
  return table.move(b, 1, #b, #a + 1, table.move(a, 1, #a, 1, {kind = kind}))
end

local function replicate(a, b)
  if number(a) then a, b = b, a end
  local kind, count = kind_of(a), number(b)
  if math.type(count or 0.0) ~= "integer" then return nil end
  if kind == "string" then return strings.rep(a, count --[[@as integer]]) end
  if kind ~= "list" and kind ~= "tuple" then return nil end
  local result = {kind = kind}
  limits.steps(#a * math.max(count + 0.0, 0))
  for _ = 1, #a > 0 and count or 0 do table.move(a, 1, #a, #result + 1, result) end
  return result
end

local function interpolate(format, operand)
  if kind_of(format) ~= "string" then return nil end
  local items, used = kind_of(operand) == "tuple" and operand or {operand}, 0
  local result = strings.gsub(format, "%%.?[\x80-\xBF]*", function(field)
    if field == "%%" then return "%" end
    if field ~= "%s" and field ~= "%d" then refuse("the format '%s' is not supported", field) end
    used = used + 1
    if used > #items then refuse("the format has more fields than values") end
    return printing.str(field == "%s" and items[used] or field == "%d" and values.expect(items[used], "integer", "%d"))
  end)
  if used < #items then refuse("the format has fewer fields than values") end
  return result
end

local OTHERWISE = {["+"] = concatenate, ["*"] = replicate, ["%"] = interpolate}

for symbol, compute in pairs(ARITHMETIC) do
  operators[symbol] = function(a, b)
    local x, y = number(a), number(b)
    if not (x and y) then
      return OTHERWISE[symbol] and OTHERWISE[symbol](a, b)
        or refuse("cannot apply '%s' to %s and %s", symbol, values.noun(a), values.noun(b))
    end
    local result = compute(x, y)
    if math.type(result) == "integer" and math.abs(compute(x + 0.0, y)) >= 2 ^ 63 - 2 ^ 11 then
      refuse("integers of more than 64 bits are not supported")
    end
    return result
  end
end

operators["~"] = function(a, b) return strings.concatenate(printing.str(a), printing.str(b)) end

-- ---- Comparisons ----

local function is_in(item, container)
  local kind = kind_of(container)
  if kind == "string" then return #strings.places(container, values.expect(item, "string", "'in'"), 1) > 0 end
  if kind == "dict" then return values.get(container, item) ~= nil end
  for _, candidate in ipairs(values.items(container)) do
    if limits.nested(values.equal, item, candidate) then return true end
  end
  return false
end

operators["=="], operators["<"], operators["in"] = values.equal, values.less, is_in
operators["!="] = function(a, b) return not values.equal(a, b) end
operators[">"] = function(a, b) return values.less(b, a) end
operators["<="] = function(a, b) return values.less(a, b) or values.equal(a, b) end
operators[">="] = function(a, b) return values.less(b, a) or values.equal(a, b) end
operators["not in"] = function(a, b) return not is_in(a, b) end

return operators
