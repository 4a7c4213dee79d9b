-- Strings that know which of their bytes are users' text. A Lua string is all the template's own. Any other has a mask
-- of the same length, which is cut and joined along with it. Positions here count bytes, from 1.
local limits = require "tycho.text.jinja.limits"

local strings = {}

---@alias tycho.jinja.String string|{kind: "string", bytes: string, mask: string}

local USERS, OWN = "u", "-"
local SHORTEST_ROPE = 1024

local SPACES = {}
for _, code in utf8.codes("\t\n\v\f\r\x1c\x1d\x1e\x1f \u{85}\u{a0}\u{1680}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}") do
  SPACES[code] = true
end
for code = 0x2000, 0x200a do SPACES[code] = true end
---The code points that Python takes for white space.
strings.SPACES = SPACES

local function masked(bytes, mask)
  return mask:find(USERS, 1, true) and {kind = "string", bytes = bytes, mask = mask} or bytes
end

local function mask_of(s)
  return type(s) == "string" and OWN:rep(#s) or s.mask
end

---@param bytes string
---@return tycho.jinja.String
function strings.from_user(bytes)
  return masked(bytes, USERS:rep(#bytes))
end

---@param s tycho.jinja.String
---@return string
function strings.bytes(s)
  return type(s) == "string" and s or s.bytes
end
local bytes_of = strings.bytes

---The bytes, for a caller that goes through them all.
---@param s tycho.jinja.String
---@return string
function strings.read(s)
  limits.bytes(#bytes_of(s))
  return bytes_of(s)
end

---Iterates over where each match of one of Tycho's own patterns starts, and its bytes.
---@param s tycho.jinja.String
---@param pattern string
---@return fun(): integer, string
function strings.matches(s, pattern)
  return strings.read(s):gmatch("()(" .. pattern .. ")") --[[@as fun(): integer, string]]
end

---The first and last byte of each run of users' text, in one flat list.
---@param s tycho.jinja.String
---@return integer[]
function strings.users_ranges(s)
  local ranges = {}
  for first, after in (type(s) == "string" and "" or s.mask):gmatch("()" .. USERS .. "+()") do
    table.move({first, after - 1}, 1, 2, #ranges + 1, ranges)
  end
  return ranges
end

---@param s tycho.jinja.String
---@param first integer
---@param last? integer
---@return tycho.jinja.String
function strings.sub(s, first, last)
  last = last or #bytes_of(s)
  limits.bytes(math.max(last - first + 1, 0))
  if type(s) == "string" then return s:sub(first, last) end
  return masked(s.bytes:sub(first, last), s.mask:sub(first, last))
end

---@param pieces tycho.jinja.String[]
---@param separator? tycho.jinja.String
---@return tycho.jinja.String
function strings.join(pieces, separator)
  if #pieces <= 1 then return pieces[1] or "" end
  separator = separator or ""
  local texts, size, is_own = {}, #bytes_of(separator) * (#pieces - 1), type(separator) == "string"
  for i, piece in ipairs(pieces) do
    texts[i] = bytes_of(piece)
    size, is_own = size + #texts[i], is_own and type(piece) == "string"
  end
  limits.bytes(size)
  local bytes = table.concat(texts, bytes_of(separator))
  if is_own then return bytes end
  for i, piece in ipairs(pieces) do texts[i] = mask_of(piece) end
  return masked(bytes, table.concat(texts, mask_of(separator)))
end

-- A rope is a string whose two halves are joined only when its bytes are first read.
local Rope = {}

function Rope.__index(rope, field)
  local pieces, pending = {}, {rope}
  while #pending > 0 do
    limits.steps(1)
    local s = table.remove(pending)
    if type(s) == "table" and rawget(s, "halves") then
      table.move({s.halves[2], s.halves[1]}, 1, 2, #pending + 1, pending)
    else
      pieces[#pieces + 1] = s
    end
  end
  local whole = strings.join(pieces)
  setmetatable(rope, nil)
  rope.bytes, rope.mask, rope.halves = bytes_of(whole), mask_of(whole), nil
  return rope[field]
end

---As join, but a template that adds each message to one long string does not copy all of it each time.
---@param a tycho.jinja.String
---@param b tycho.jinja.String
---@return tycho.jinja.String
function strings.concatenate(a, b)
  local function is_long(s) return getmetatable(s) == Rope or #bytes_of(s) >= SHORTEST_ROPE end
  if not is_long(a) and not is_long(b) then return strings.join{a, b} end
  return setmetatable({kind = "string", halves = {a, b}}, Rope)
end

---@param s tycho.jinja.String
---@param count integer
---@return tycho.jinja.String
function strings.rep(s, count)
  if bytes_of(s) == "" or count <= 0 then return "" end
  limits.bytes(#bytes_of(s) * (count + 0.0))
  return type(s) == "string" and s:rep(count) or masked(s.bytes:rep(count), s.mask:rep(count))
end

---Replaces each match of one of Tycho's own patterns, unless `replace` gives nil. What replaces users' text is theirs.
---@param s tycho.jinja.String
---@param pattern string
---@param replace fun(match: string, position: integer): tycho.jinja.String?
---@return tycho.jinja.String
function strings.gsub(s, pattern, replace)
  local pieces, position = {}, 1
  for first, match in strings.matches(s, pattern) do
    limits.steps(1)
    local new, after = replace(match, first), first + #match
    if new and new ~= match then
      if type(strings.sub(s, first, after - 1)) ~= "string" then new = strings.from_user(strings.read(new)) end
      pieces[#pieces + 1] = strings.sub(s, position, first - 1)
      pieces[#pieces + 1], position = new, after
    end
  end
  pieces[#pieces + 1] = position == 1 and s or strings.sub(s, position)
  return strings.join(pieces)
end

---@param s tycho.jinja.String
---@return tycho.jinja.String[]
function strings.characters(s)
  limits.steps(utf8.len(bytes_of(s)) --[[@as integer]])
  local characters, mask, of_users = {}, mask_of(s), {}
  for first, character in strings.matches(s, utf8.charpattern) do
    local is_users = mask:sub(first, first) == USERS
    if is_users and not of_users[character] then of_users[character] = strings.from_user(character) end
    characters[#characters + 1] = is_users and of_users[character] or character
  end
  return characters
end

---Where `part` starts, for at most `most` of its places that do not overlap. An empty one is between all characters.
---@param s tycho.jinja.String
---@param part tycho.jinja.String
---@param most number
---@return integer[]
function strings.places(s, part, most)
  local bytes, wanted, places, position = bytes_of(s), bytes_of(part), {}, 1
  -- At worst, the search compares all of `part` at each byte.
  limits.bytes(math.max(#bytes - #wanted + 1, 0) * (1 + #wanted // 64) + math.min(#bytes, #wanted))
  while #places < most do
    local first = position and bytes:find(wanted, position, true)
    if not first then break end
    limits.steps(1)
    places[#places + 1], position = first, wanted == "" and utf8.offset(bytes, 2, first) or first + #wanted
    if first > #bytes then break end
  end
  return places
end

---The pieces around the separators of `size` bytes at `places`.
---@param s tycho.jinja.String
---@param places integer[]
---@param size integer
---@return tycho.jinja.String[]
function strings.cut(s, places, size)
  local pieces, position = {}, 1
  for i, place in ipairs(places) do pieces[i], position = strings.sub(s, position, place - 1), place + size end
  pieces[#pieces + 1] = strings.sub(s, position)
  return pieces
end

---@param s tycho.jinja.String
---@param ends "left"|"right"|"both"
---@param codes? table<integer, true> White space by default.
---@return tycho.jinja.String
function strings.strip(s, ends, codes)
  local bytes = bytes_of(s)
  local first, last = 1, #bytes
  codes = codes or SPACES
  while ends ~= "right" and first <= last and codes[utf8.codepoint(bytes, first)] do
    limits.steps(1)
    first = utf8.offset(bytes, 2, first)
  end
  while ends ~= "left" and first <= last and codes[utf8.codepoint(bytes, utf8.offset(bytes, 0, last))] do
    limits.steps(1)
    last = utf8.offset(bytes, 0, last) - 1
  end
  return last - first + 1 == #bytes and s or strings.sub(s, first, last)
end

---In the order of code points. Lua's `<` would follow the locale.
---@param a string
---@param b string
---@return boolean
function strings.is_before(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) < b:byte(i) end
  end
  return #a < #b
end

---Cut short, for a message.
---@param s tycho.jinja.String
---@param most? integer
---@return string
function strings.excerpt(s, most)
  local bytes = bytes_of(s)
  most = most or 60
  return #bytes <= most and bytes or bytes:sub(1, utf8.offset(bytes, 0, most + 1) - 1) .. "..."
end

return strings
