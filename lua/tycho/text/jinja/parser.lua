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

-- ---- Scopes ----

---A part of the template that has variables of its own. An `if` is none. Jinja decides from the text alone that a name
---is `hidden`: it is first mentioned by a `set` that always runs, and by no outer block. Until that `set` it is
---undefined, even if the caller gave it a value.
---@class tycho.jinja.Block
---@field outer? tycho.jinja.Block
---@field mentioned table<string, true>
---@field hidden table<string, true>
---@field open_ifs integer
---@field is_in_loop boolean
---@field is_in_macro boolean

local function open_block(self, is_in_loop, is_in_macro)
  self.block = {
    outer = self.block, mentioned = {}, hidden = {}, open_ifs = 0, is_in_loop = is_in_loop,
    is_in_macro = is_in_macro or self.block and self.block.is_in_macro,
  }
  self.blocks[#self.blocks + 1] = self.block
end

-- Reads the body of the open block, and closes that.
local function block_body(self, ...)
  local statements, closer = body(self, ...)
  statements.hidden, self.block = self.block.hidden, self.block.outer
  return statements, closer
end

local function declare(block, target)
  for _, item in ipairs(target.items or {}) do declare(block, item) end
  if target.type ~= "variable" then return end
  if not block.mentioned[target.name] and block.open_ifs == 0 then block.hidden[target.name] = true end
  block.mentioned[target.name] = true
end

local function reveal_outer_names(block)
  for name in pairs(block.hidden) do
    local outer = block.outer
    while outer and not outer.mentioned[name] do outer = outer.outer end
    if outer then block.hidden[name] = nil end
  end
end

-- ---- Tags ----

-- What is assigned to: a variable, an attribute of a namespace, or a tuple of these.
local function target(self)
  return self:tuple(function()
    if self:accept("(") then return (self:nested(target)), self:expect(")") end
    local name = self:name()
    if not self:accept(".") then return {type = "variable", name = name} end
    return {type = "attribute", subject = self:variable(name), name = self:name()}
  end)
end

-- The text of a body, through the filters before it, as in `{% filter trim %}`.
local function filtered_body(self, starts_with_filter, closer)
  local capture = {type = "capture"}
  local node = starts_with_filter and self:filter(capture) or capture
  while self:accept("|") do node = self:filter(node) end
  open_block(self, false)
  capture.body = block_body(self, closer)
  return node
end

TAGS["if"] = function(self)
  local node, closer = {type = "if", branches = {}}, "elif"
  self.block.open_ifs = self.block.open_ifs + 1
  while closer == "elif" do
    local branch = {line = self.place.line, condition = self:tuple(self.disjunction)}
    branch.body, closer = body(self, "elif", "else", "endif")
    node.branches[#node.branches + 1] = branch
  end
  node.otherwise = closer == "else" and body(self, "endif") or {}
  self.block.open_ifs = self.block.open_ifs - 1
  return node
end

TAGS["for"] = function(self)
  local node = {type = "for", target = target(self), otherwise = {}}
  self:expect("in")
  node.items = self:tuple(self.disjunction)
  if self:accept("if") then
    open_block(self, false)
    node.condition = self:expression()
    self.block = self.block.outer
  end
  if self:sees("recursive") then refuse("a recursive loop is not supported") end
  open_block(self, true)
  declare(self.block, node.target)
  local closer
  node.body, closer = block_body(self, "else", "endfor")
  if closer == "else" then
    open_block(self, self.block.is_in_loop)
    node.otherwise = block_body(self, "endfor")
  end
  return node
end

for _, name in ipairs{"break", "continue"} do
  TAGS[name] = function(self)
    if not self.block.is_in_loop then refuse("'%s' is not supported here, only directly in a loop", name) end
    return {type = "jump", jump = name}
  end
end

TAGS["set"] = function(self)
  local node = {type = "set", target = target(self)}
  node.value = self:accept("=") and self:tuple(self.expression) or filtered_body(self, false, "endset")
  declare(self.block, node.target)
  return node
end

TAGS["macro"] = function(self)
  local node = {type = "macro", name = self:name(), defaults = {}}
  declare(self.block, {type = "variable", name = node.name})
  open_block(self, false, true)
  self:expect("(")
  node.parameters = self:items(")", function()
    local name = self:name()
    declare(self.block, {type = "variable", name = name})
    node.defaults[name] = self:accept("=") and self:expression()
    return name
  end)
  node.body = block_body(self, "endmacro")
  return node
end

TAGS["filter"] = function(self)
  return {type = "print", value = filtered_body(self, true, "endfilter")}
end

-- With this tag, transformers marks what the assistant says. It changes no text.
TAGS["generation"] = function(self)
  open_block(self, false, true)
  return {type = "print", value = {type = "capture", body = block_body(self, "endgeneration")}}
end

---Keeps `place.line` at the line that it reads, for errors.
---@param tokens tycho.jinja.Token[]
---@param place {line: integer}
---@return table body
function parser.parse(tokens, place)
  local self = setmetatable({tokens = tokens, position = 1, place = place, nesting = 0, blocks = {}}, Parser)
  open_block(self, false)
  local statements = {hidden = self.block.hidden}
  while self:peek().type ~= "end" do statements[#statements + 1] = statement(self) end
  for _, block in ipairs(self.blocks) do reveal_outer_names(block) end
  return statements
end

return parser
