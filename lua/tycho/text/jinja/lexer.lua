-- Cuts a template into tokens. White space around tags goes as with Jinja's trim_blocks and lstrip_blocks.
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"

local lexer = {}

---@class tycho.jinja.Token
---@field type "text"|"name"|"constant"|"symbol"|"end"
---@field value any A symbol is an operator, a bracket, or the start or the end of a tag.
---@field line integer

local LONGEST_NAME = 200
local CLOSERS = {["("] = ")", ["["] = "]", ["{"] = "}"}
local TAG_ENDS = {["{"] = "}}", ["%"] = "%}", ["#"] = "#}"}
local PAIRS = {["//"] = true, ["**"] = true, ["=="] = true, ["!="] = true, ["<="] = true, [">="] = true}
local ESCAPES = {
  a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v", ["\n"] = "", ["\\"] = "\\", ["'"] = "'",
  ['"'] = '"',
}
local HEX_DIGITS = {x = 2, u = 4, U = 8}

---@class tycho.jinja.Lexer
---@field source string
---@field position integer
---@field place {line: integer}
---@field tokens tycho.jinja.Token[]
local Lexer = {}
Lexer.__index = Lexer

function Lexer:add(type, value)
  self.tokens[#self.tokens + 1] = {type = type, value = value, line = self.place.line}
end

function Lexer:move_to(position)
  self.place.line = self.place.line + select(2, self.source:sub(self.position, position - 1):gsub("\n", ""))
  self.position = position
end

function Lexer:after_spaces(position)
  while position <= #self.source and strings.SPACES[utf8.codepoint(self.source, position)] do
    position = utf8.offset(self.source, 2, position)
  end
  return position
end

-- ---- Inside a tag. Each of these gives a value, and the position after it. ----

local function read_escape(source, position)
  local letter, octal = source:sub(position, position), source:match("^[0-7][0-7]?[0-7]?", position)
  if ESCAPES[letter] then return ESCAPES[letter], position + 1 end
  if octal then return utf8.char(tonumber(octal, 8)), position + #octal end
  if not HEX_DIGITS[letter] and not letter:find("[N\128-\255]") then return "\\", position end
  local digits = HEX_DIGITS[letter] and source:match("^" .. ("%x"):rep(HEX_DIGITS[letter]), position + 1)
  local code = digits and tonumber(digits, 16)
  if not code or code > 0x10FFFF or code >= 0xD800 and code <= 0xDFFF then
    refuse("the escape '\\%s' is not supported", source:match("^" .. utf8.charpattern, position) .. (digits or ""))
  end
  return utf8.char(code), position + 1 + #digits
end

local function read_string(source, position)
  local pattern, pieces = "[\\" .. source:sub(position, position) .. "]", {}
  position = position + 1
  while true do
    local stop = source:find(pattern, position) or refuse("a string is not closed")
    pieces[#pieces + 1] = source:sub(position, stop - 1)
    if source:sub(stop, stop) ~= "\\" then return table.concat(pieces), stop + 1 end
    pieces[#pieces + 1], position = read_escape(source, stop + 1)
  end
end

local function read_number(source, position)
  local whole = source:match("^[%d_]+()", position)
  local after = whole
  -- In `pair.0.1`, each number is an index.
  if source:sub(position - 1, position - 1) ~= "." then
    after = source:match("^%.%d[%d_]*()", after) or after
    after = source:match("^[eE][+-]?%d[%d_]*()", after) or after
  end
  local text = source:sub(position, after - 1)
  local number = tonumber((text:gsub("_(%d)", "%1")))
  if not number or after == whole and (math.type(number) ~= "integer" or source:find("^0[xXoObB]", position)) then
    refuse("the number '%s' is not supported", strings.excerpt(source:match("^[%w_.]+", position)))
  end
  return number, after
end

local function read_symbol(source, position, brackets)
  local symbol = source:sub(position, position + 1)
  symbol = PAIRS[symbol] and symbol or symbol:match("^[-+*/%%~<>=.:|,()[%]{}]")
  if not symbol then refuse("unexpected '%s'", source:match("^" .. utf8.charpattern, position)) end
  if CLOSERS[symbol] then
    brackets[#brackets + 1] = CLOSERS[symbol]
  elseif symbol:find("[)%]}]") and table.remove(brackets) ~= symbol then
    refuse("unexpected '%s'", symbol)
  end
  return symbol, position + #symbol
end

local function read_token(source, position, brackets)
  if source:find("^['\"]", position) then return "constant", read_string(source, position) end
  if source:find("^%d", position) then return "constant", read_number(source, position) end
  local name, after = source:match("^([A-Za-z_][A-Za-z_%d]*)()", position)
  if not name then return "symbol", read_symbol(source, position, brackets) end
  if #name > LONGEST_NAME then refuse("a name is longer than %d characters", LONGEST_NAME) end
  return "name", name, after
end

-- ---- Tags ----

-- Moves past the end of a tag, and past the white space that goes with it. `sign` is the - or + before that end.
function Lexer:leave_tag(after, sign, closer)
  local trims = sign == "" and closer ~= "}}" and self.source:sub(after, after) == "\n"
  self:move_to(sign == "-" and self:after_spaces(after) or trims and after + 1 or after)
end

function Lexer:code(opener, closer)
  local brackets, ending = {}, closer == "}}" and "^(%-?)}}()" or "^([-+]?)%%}()"
  self:add("symbol", opener)
  while true do
    self:move_to(self:after_spaces(self.position))
    if self.position > #self.source then refuse("'%s' is not closed", opener) end
    local sign, after = self.source:match(ending, self.position)
    if sign and #brackets == 0 then
      self:add("symbol", closer)
      return self:leave_tag(after, sign, closer)
    end
    local type, value, position = read_token(self.source, self.position, brackets)
    self:add(type, value)
    self:move_to(position)
  end
end

function Lexer:comment()
  local sign, after = self.source:match("([-+]?)#}()", self.position)
  if not sign then refuse("a comment is not closed") end
  self:leave_tag(after, sign, "#}")
end

-- Adds the text before the tag at `stop`. `sign` is the - or + after the start of that tag.
function Lexer:text(stop, sign, is_expression)
  local text = self.source:sub(self.position, stop - 1)
  local stripped = strings.strip(text, "right") --[[@as string]]
  if sign == "-" then
    text = stripped
  elseif sign == "" and not is_expression then
    local starts_line = self.position == 1 or self.source:sub(self.position - 1, self.position - 1) == "\n"
    local indent = text:match("^.*\n()", #stripped + 1) or stripped == "" and starts_line and 1
    if indent then text = text:sub(1, indent - 1) end
  end
  if text ~= "" then self:add("text", text) end
  self:move_to(stop)
end

-- Jinja keeps a new line after the start of a raw block, unlike that of others.
function Lexer:raw(after, sign)
  self:move_to(sign == "-" and self:after_spaces(after) or after)
  local stop, first_sign, last_sign, last = self.source:match("(){%%([-+]?)%s*endraw%s*([-+]?)%%}()", self.position)
  if not stop then refuse("'raw' is not closed") end
  self:text(stop, first_sign, false)
  self:leave_tag(last, last_sign, "%}")
end

---Keeps `place.line` at the line that it reads, for errors.
---@param source string
---@param place {line: integer}
---@return tycho.jinja.Token[]
function lexer.tokens(source, place)
  source = source:gsub("\r\n?", "\n"):gsub("\n$", "")
  local self = setmetatable({source = source, position = 1, place = place, tokens = {}}, Lexer)
  while true do
    local start, mark, sign, after = source:match("(){([{%%#])([-+]?)()", self.position)
    self:text(start or #source + 1, sign or "+", mark == "{")
    if not start then break end
    self:move_to(after)
    local raw_sign, after_raw = source:match("^%s*raw%s*(%-?)%%}()", after)
    if mark == "#" then
      self:comment()
    elseif mark == "%" and raw_sign then
      self:raw(after_raw, raw_sign)
    else
      self:code("{" .. mark, TAG_ENDS[mark])
    end
  end
  self:add("end")
  return self.tokens
end

return lexer
