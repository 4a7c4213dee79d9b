-- Reads the annotations, tycho.meta.*, from which ty.help and docs/reference are both made. It needs no engine.
local declarations = {}

local NAMESPACE_OF_ROOTS = {tycho = "ty.", ["tycho.Operations"] = "ty."}

-- Splits off the type that starts the text. It may have spaces inside brackets, around "|" and before a result.
local function split_type(text)
  local depth = 0
  for position, character in text:gmatch("()(.)") do
    depth = depth + (character:find("[({<%[]") and 1 or character:find("[)}>%]]") and -1 or 0)
    local continues = text:find("^[:,|]", position - 1) or text:find("^ |", position)
    if character == " " and depth == 0 and not continues then
      return text:sub(1, position - 1), text:sub(position + 1)
    end
  end
  return text, ""
end

local function read_variable(text)
  local name, optional, rest = text:match("^([^%s?]+)(%??) (.*)")
  local kind, about = split_type(rest or "any")
  return {name = name or text, is_optional = optional == "?", type = kind, about = about}
end

local function read_result(text)
  local kind, rest = split_type(text)
  local name, about = rest:match("^([%l_.][%w_.]*) ?(.*)")
  return {name = name or "", type = kind, about = (about or rest):gsub("^# ?", ""), is_optional = false}
end

local function new_block()
  return {about = {}, parameters = {}, results = {}}
end

local function append(list, item)
  list[#list + 1] = item
  return item
end

-- ---- Each tag changes the reader, whose `block` holds what the lines since the last blank one have said ----

local tags = {}

local function new_type(reader, name)
  reader.types[name] = {name = name, fields = {}, parents = {}, about = reader.block.about, page = reader.page}
  return reader.types[name]
end

function tags.class(reader, text)
  local name, parents = text:gsub("^%b() ", ""):match("^([%w._]+):? ?(.*)")
  local class = reader.types[name] or new_type(reader, name)
  if #reader.block.about > 0 then class.about, class.page = reader.block.about, reader.page end
  for parent in parents:gmatch("[^, ]+") do append(class.parents, parent) end
  reader.class, reader.block = class, new_block()
end

function tags.alias(reader, text)
  local name, meaning = text:match("^(%S+) ?(.*)")
  reader.alias = new_type(reader, name)
  reader.alias.meaning, reader.block = meaning, new_block()
end

function tags.field(reader, text)
  if text:find("^%[") or text:find("^private ") or text:find("^package ") then return end
  local field = append(reader.class.fields, read_variable(text))
  field.about = table.concat(reader.block.about, " ") .. field.about
  append(reader.members, {class = reader.class, key = field.name, page = reader.page, field = field})
  reader.block = new_block()
end

function tags.param(reader, text)
  append(reader.block.parameters, read_variable(text))
end

tags["return"] = function(reader, text)
  append(reader.block.results, read_result(text))
end

local function read_line(reader, line)
  local tag, text = line:match("^%-%-%-@(%l+) ?(.*)")
  local variable, key = line:match("^function ([%w_]+)[.:]([%w_]+)")
  if tag then
    if tags[tag] then tags[tag](reader, text) end
  elseif line:find("^%-%-%-|") then
    reader.alias.meaning = (reader.alias.meaning .. line:sub(4):gsub(" ?| ?", "|")):gsub("^|", "")
  elseif line:find("^%-%-%-") then
    append(reader.block.about, line:sub(4))
  elseif line:find("^local [%w_]+ = {}") then
    reader.class_of[line:match("^local ([%w_]+)")] = reader.class
  elseif key then
    local member = append(reader.members, reader.block)
    member.class, member.key, member.page = reader.class_of[variable], key, reader.page
  end
  if not line:find("^%-%-%-") then reader.block = new_block() end
end

-- ---- From members of classes to the names that users write ----

local function add_namespaces(types, class, prefix)
  class.prefix = prefix
  for _, field in ipairs(class.fields) do
    local inner = types[field.type]
    local is_new_class = inner and not inner.meaning and not inner.prefix
    if is_new_class then add_namespaces(types, inner, prefix .. field.name .. ".") end
  end
end

-- A field whose type is a function, or an alias of one, gets the parameters and the result of that.
local function expand_field(member, types)
  local kind = member.field.type
  local parameters, result = (types[kind] and types[kind].meaning or kind):match("^fun(%b()):? ?(.*)")
  member.about = {member.field.about}
  if not parameters then return end
  member.parameters, member.results = {}, {result ~= "" and read_result(result) or nil}
  local rest = parameters:sub(2, -2):gsub("%b{}", function(inner) return (inner:gsub(",", "\0")) end)
  for parameter in rest:gmatch("[^,]+") do
    append(member.parameters, read_variable((parameter:match("^ ?(.*)"):gsub(":", "", 1):gsub("\0", ","))))
  end
end

local function signature(entry)
  if not entry.parameters then return entry.name end
  local names = {}
  for i, parameter in ipairs(entry.parameters) do names[i] = parameter.name .. (parameter.is_optional and "?" or "") end
  return ("%s(%s)"):format(entry.name, table.concat(names, ", "))
end

local function entries_of(reader)
  for name, prefix in pairs(NAMESPACE_OF_ROOTS) do add_namespaces(reader.types, reader.types[name], prefix) end
  local entries = {}
  for _, member in ipairs(reader.members) do
    if member.field then expand_field(member, reader.types) end
    if member.class.prefix or member.parameters then
      local noun = member.class.name:match("[^.]*$"):gsub("(%l)(%u)", "%1_%2"):lower()
      member.name = (member.class.prefix or noun .. ":") .. member.key
      member.signature, member.is_operation = signature(member), member.class.name == "tycho.Operations"
      append(entries, member)
    end
  end
  return entries
end

-- Takes texts by module name. Gives `entries`, one for each public name; `types`, by name; and the `pages`.
function declarations.read(sources)
  local reader, pages = {types = {}, members = {}}, {}
  for module in pairs(sources) do append(pages, module:match("^tycho%.meta%.(.*)")) end
  table.sort(pages)
  for _, page in ipairs(pages) do
    reader.page, reader.class_of, reader.block = page, {}, new_block()
    for line in sources["tycho.meta." .. page]:gmatch("[^\n]*") do read_line(reader, line) end
  end
  return {entries = entries_of(reader), types = reader.types, pages = pages}
end

-- The fields of a class and of those it extends.
function declarations.fields_of(types, name)
  local class, fields = types[name], {}
  if not class or class.prefix then return fields end
  table.move(class.fields, 1, #class.fields, 1, fields)
  for _, parent in ipairs(class.parents) do
    for _, field in ipairs(declarations.fields_of(types, parent)) do append(fields, field) end
  end
  return fields
end

-- The fields of every class that a type mentions.
function declarations.fields_in(types, kind)
  local fields = {}
  for name in kind:gmatch("tycho%.[%w._]+") do
    for _, field in ipairs(declarations.fields_of(types, name)) do append(fields, field) end
  end
  return fields
end

-- The class of an operation's options has no name worth showing, as its fields are listed with it.
declarations.OPTIONS_CLASS = "tycho%.options%.[%w._]+"

function declarations.short_type(kind)
  return (kind:gsub(declarations.OPTIONS_CLASS, "table"):gsub("tycho%.", ""))
end

return declarations
