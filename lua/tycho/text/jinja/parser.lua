-- Parses statements. A body is a list of them, and each has a `type` and a `line`.
local Parser = require "tycho.text.jinja.expressions"
local refuse = require "tycho.checks".refuse

local parser = {}

-- Each starts after the tag's name, and stops before the end of its last tag.
---@type table<string, fun(self: tycho.jinja.Parser): table>
local TAGS = {}

local function statement(self)
  local line = self:peek().line
  local node
  if self:peek().type == "text" then
    node = {type = "print", value = {type = "constant", value = self:advance().value}}
  elseif self:advance().value == "{{" then
    node = {type = "print", value = self:tuple(self.expression)}
    self:expect("}}")
  else
    local name = self:name()
    if name:find("^end") or name == "else" or name == "elif" then refuse("unexpected '%s'", name) end
    node = self:nested(TAGS[name] or refuse("the tag '%s' is not supported", name))
    self:expect("%}")
  end
  node.line = line
  return node
end

-- Reads from the end of a tag to one of the tags in `...`. Gives the statements, and which tag that was.
local function body(self, ...)
  self:accept(":")
  self:expect("%}")
  local statements = {}
  while self:peek().type ~= "end" do
    for _, closer in ipairs{...} do
      if self:sees("{%") and self:sees(closer, 1) then return statements, self:advance() and self:advance().value end
    end
    statements[#statements + 1] = statement(self)
  end
  self:fail(("'%s'"):format(select(-1, ...)))
end

-- The same, with other answers to whether it is in a loop and in a macro.
local function inner_body(self, is_in_loop, is_in_macro, ...)
  local was_in_loop, was_in_macro = self.is_in_loop, self.is_in_macro
  self.is_in_loop, self.is_in_macro = is_in_loop, is_in_macro
  local statements, closer = body(self, ...)
  self.is_in_loop, self.is_in_macro = was_in_loop, was_in_macro
  return statements, closer
end

-- What is assigned to: a variable, an attribute of a namespace, or a tuple of these.
local function target(self)
  return self:tuple(function()
    if self:accept("(") then return (self:nested(target)), self:expect(")") end
    local node = self:variable()
    if node.type ~= "variable" then refuse("cannot assign to a constant") end
    return self:accept(".") and {type = "attribute", subject = node, name = self:name()} or node
  end)
end

-- The text of a body, through the filters before it, as in `{% filter trim %}`.
local function filtered_body(self, starts_with_filter, closer)
  local capture = {type = "capture"}
  local node = starts_with_filter and self:filter(capture) or capture
  while self:accept("|") do node = self:filter(node) end
  capture.body = inner_body(self, false, self.is_in_macro, closer)
  return node
end

TAGS["if"] = function(self)
  local node, closer = {type = "if", branches = {}}, "elif"
  while closer == "elif" do
    local branch = {line = self.place.line, condition = self:tuple(self.disjunction)}
    branch.body, closer = body(self, "elif", "else", "endif")
    node.branches[#node.branches + 1] = branch
  end
  node.otherwise = closer == "else" and body(self, "endif") or {}
  return node
end

TAGS["for"] = function(self)
  local node = {type = "for", target = target(self)}
  self:expect("in")
  node.items = self:tuple(self.disjunction)
  node.condition = self:accept("if") and self:expression()
  if self:sees("recursive") then refuse("a recursive loop is not supported") end
  local closer
  node.body, closer = inner_body(self, true, self.is_in_macro, "else", "endfor")
  node.otherwise = closer == "else" and body(self, "endfor") or {}
  return node
end

for _, name in ipairs{"break", "continue"} do
  TAGS[name] = function(self)
    return self.is_in_loop and {type = "jump", jump = name} or refuse("'%s' is not directly in a loop", name)
  end
end

function TAGS.set(self)
  local node = {type = "set", target = target(self)}
  node.value = self:accept("=") and self:tuple(self.expression) or filtered_body(self, false, "endset")
  return node
end

function TAGS.macro(self)
  local node = {type = "macro", name = self:name(), defaults = {}}
  self:expect("(")
  node.parameters = self:items(")", function()
    local name = self:name()
    node.defaults[name] = self:accept("=") and self:expression()
    return name
  end)
  node.body = inner_body(self, false, true, "endmacro")
  return node
end

function TAGS.filter(self)
  return {type = "print", value = filtered_body(self, true, "endfilter")}
end

-- With this tag, transformers marks what the assistant says. It changes no text.
function TAGS.generation(self)
  return {type = "print", value = {type = "capture", body = inner_body(self, false, true, "endgeneration")}}
end

---Keeps `place.line` at the line that it reads, for errors.
---@param tokens tycho.jinja.Token[]
---@param place {line: integer}
---@return table[] body
function parser.parse(tokens, place)
  local self = setmetatable({tokens = tokens, position = 1, place = place, nesting = 0}, Parser)
  local statements = {}
  while self:peek().type ~= "end" do statements[#statements + 1] = statement(self) end
  return statements
end

return parser
