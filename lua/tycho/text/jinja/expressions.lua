-- Parses expressions, by recursive descent. A node is a table with a `type`, which names its function in the evaluator.
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local MOST_NESTING = 100

local CONSTANTS = {
  ["true"] = true, ["false"] = false, none = values.NONE, True = true, False = false, None = values.NONE,
}
local COMPARISONS = {"==", "!=", "<", "<=", ">", ">=", "in"}
-- The loosest come first. In Jinja even ** groups from the left.
local ARITHMETIC = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

---@class tycho.jinja.Parser
---@field tokens tycho.jinja.Token[]
---@field position integer
---@field place {line: integer}
---@field nesting integer
---@field block tycho.jinja.Block The innermost one that is open.
---@field blocks tycho.jinja.Block[] All so far.
local Parser = {}
Parser.__index = Parser

-- ---- Tokens ----

function Parser:peek()
  return self.tokens[self.position]
end

function Parser:advance()
  local token = self:peek()
  self.position, self.place.line = math.min(self.position + 1, #self.tokens), token.line
  return token
end

-- Whether the next token, or a later one, is this name or symbol.
function Parser:sees(word, ahead)
  local token = self.tokens[self.position + (ahead or 0)]
  return token ~= nil and token.value == word and (token.type == "name" or token.type == "symbol")
end

-- Takes the next token if it is one of these names or symbols, and gives it.
function Parser:accept(...)
  for i = 1, select("#", ...) do
    if self:sees((select(i, ...))) then return self:advance().value end
  end
end

function Parser:fail(expected)
  local token = self:advance()
  local found = token.type == "end" and "the end" or ("'%s'"):format(strings.excerpt(tostring(token.value)))
  refuse("expected %s, got %s", expected, found)
end

function Parser:expect(word)
  return self:accept(word) or self:fail(("'%s'"):format(word))
end

function Parser:name()
  if self:peek().type ~= "name" then self:fail("a name") end
  return self:advance().value
end

-- Calls a method one level deeper. All recursion goes through here.
function Parser:nested(method, ...)
  self.nesting = self.nesting + 1
  if self.nesting > MOST_NESTING then refuse("it nests more than %d deep", MOST_NESTING) end
  local node = method(self, ...)
  self.nesting = self.nesting - 1
  return node
end

-- Calls `read` for each item between commas, up to and with `closer`. Gives a list of its results.
function Parser:items(closer, read)
  local items = {}
  while not self:accept(closer) do
    items[#items + 1] = read(self)
    if not self:sees(closer) and not self:accept(",") then self:fail(("',' or '%s'"):format(closer)) end
  end
  return items
end

-- ---- Operands ----

function Parser:entry()
  local key = self:expression()
  self:expect(":")
  return {key = key, value = self:expression()}
end

function Parser:variable(name)
  if CONSTANTS[name] ~= nil then return {type = "constant", value = CONSTANTS[name]} end
  if name == "self" or self.block.is_in_macro and (name == "varargs" or name == "kwargs" or name == "caller") then
    refuse("'%s' is not supported", name)
  end
  self.block.mentioned[name] = true
  return {type = "variable", name = name}
end

function Parser:primary()
  if self:peek().type == "name" then return self:variable(self:name()) end
  if self:peek().type == "constant" then
    local pieces = {self:advance().value}
    if type(pieces[1]) == "number" then return {type = "constant", value = pieces[1]} end
    while self:peek().type == "constant" and type(self:peek().value) == "string" do
      pieces[#pieces + 1] = self:advance().value
    end
    return {type = "constant", value = table.concat(pieces)}
  end
  if self:accept("[") then return {type = "sequence", kind = "list", items = self:items("]", self.expression)} end
  if self:accept("{") then return {type = "dict", entries = self:items("}", self.entry)} end
  if not self:accept("(") then self:fail("an expression") end
  local node = self:sees(")") and {type = "sequence", kind = "tuple", items = {}} or self:tuple(self.expression)
  self:expect(")")
  return node
end

-- One of `value`, `name=value`, `*list` and `**dict`.
function Parser:argument()
  local argument = {stars = self:accept("*", "**")}
  if not argument.stars and self:sees("=", 1) then
    argument.name = self:name()
    self:advance()
  end
  argument.value = self:expression()
  return argument
end

-- After the opening bracket.
function Parser:subscript(subject)
  local function bound()
    return (self:sees(":") or self:sees("]")) and {type = "constant", value = values.NONE} or self:expression()
  end
  local node = {type = "item", subject = subject, key = self:sees(":") and bound() or self:expression()}
  if self:accept(":") then
    node = {type = "slice", subject = subject, start = node.key, stop = bound()}
    if not self:sees("]") then self:expect(":") end
    node.step = bound()
  end
  self:expect("]")
  return node
end

function Parser:postfix(node)
  while true do
    if self:accept("[") then
      node = self:subscript(node)
    elseif self:accept("(") then
      node = {type = "call", subject = node, arguments = self:items(")", self.argument)}
    elseif not self:accept(".") then
      return node
    elseif math.type(self:peek().value) == "integer" then
      node = {type = "item", subject = node, key = self:primary()}
    else
      node = {type = "attribute", subject = node, name = self:name()}
    end
  end
end

-- After the bar.
function Parser:filter(subject)
  local node = {type = "filter", subject = subject, name = self:name()}
  node.arguments = self:accept("(") and self:items(")", self.argument) or {}
  return node
end

-- After `is`. One argument needs no brackets, as in `n is divisibleby 3`.
function Parser:test(subject)
  local is_negated = self:accept("not")
  local node = {type = "test", subject = subject, name = self:name(), arguments = {}}
  local type = self:peek().type
  if self:accept("(") then
    node.arguments = self:items(")", self.argument)
  elseif type == "constant" or self:sees("[") or self:sees("{")
    or type == "name" and not (self:sees("else") or self:sees("or") or self:sees("and")) then
    node.arguments[1] = {value = self:postfix(self:primary())}
  end
  return is_negated and {type = "not", subject = node} or node
end

-- ---- Operators ----

function Parser:signed()
  local sign = self:accept("-", "+")
  if not sign then return self:postfix(self:primary()) end
  return {type = "sign", sign = sign, subject = self:nested(self.signed)}
end

function Parser:filtered()
  local node = self:signed()
  while self:sees("|") or self:sees("is") do
    node = self:advance().value == "|" and self:filter(node) or self:test(node)
  end
  return node
end

function Parser:arithmetic(level)
  if level > #ARITHMETIC then return self:filtered() end
  local node = self:arithmetic(level + 1)
  for symbol in function() return self:accept(table.unpack(ARITHMETIC[level])) end do
    node = {type = "binary", symbol = symbol, left = node, right = self:arithmetic(level + 1)}
  end
  return node
end

function Parser:comparator()
  if not (self:sees("not") and self:sees("in", 1)) then return self:accept(table.unpack(COMPARISONS)) end
  return self:advance().value .. " " .. self:advance().value
end

function Parser:comparison()
  local first, links = self:arithmetic(1), {}
  for symbol in self.comparator, self do links[#links + 1] = {symbol = symbol, right = self:arithmetic(1)} end
  return #links == 0 and first or {type = "comparison", left = first, links = links}
end

function Parser:negation()
  return self:accept("not") and {type = "not", subject = self:nested(self.negation)} or self:comparison()
end

function Parser:conjunction()
  local node = self:negation()
  while self:accept("and") do node = {type = "and", left = node, right = self:negation()} end
  return node
end

function Parser:disjunction()
  local node = self:conjunction()
  while self:accept("or") do node = {type = "or", left = node, right = self:conjunction()} end
  return node
end

function Parser:conditional()
  local node = self:disjunction()
  while self:accept("if") do
    node = {type = "conditional", value = node, condition = self:disjunction()}
    node.otherwise = self:accept("else") and self:expression()
  end
  return node
end

function Parser:expression()
  return self:nested(self.conditional)
end

-- One of what `read` reads, or a tuple of them if there is a comma.
function Parser:tuple(read)
  local items = {read(self)}
  if not self:sees(",") then return items[1] end
  while self:accept(",") and not (self:sees(")") or self:sees("}}") or self:sees("%}")) do
    items[#items + 1] = read(self)
  end
  return {type = "sequence", kind = "tuple", items = items}
end

return Parser
