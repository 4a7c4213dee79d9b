-- ty.help: the annotations as text for a terminal.
local advice = require "tycho.help.advice"
local checks = require "tycho.checks"
local core = require "tycho.core"
local declarations = require "tycho.help.declarations"
local errors = require "tycho.errors"
local modules = require "tycho.nn.modules"
local screen = require "tycho.terminal.screen"
local ty = require "tycho"

local help = {}

local WIDEST = 100
local WRITTEN_IN = {
  module = "tycho.nn.modules", optimizer = "tycho.optim", profile = "tycho.profiling",
  progress = "tycho.terminal.progress", loss_scaler = "tycho.optim.scaler", tokenizer = "tycho.text.tokenizer",
  lbfgs = "tycho.optim.lbfgs",
}
local declared = declarations.read(core.internal.sources())

local function paragraph(indent, text, hanging)
  local margin = (" "):rep(indent + (hanging or 0))
  local width = math.min(WIDEST, screen.of(screen.STDOUT).columns) - #margin
  -- A list of choices that is longer than a line may break after any of them.
  text = text:gsub("%S+", function(word) return #word > width and (word:gsub("|", "| ")) end)
  return (" "):rep(indent) .. screen.wrapped(text, width):gsub("\n", "\n" .. margin)
end

local function add_variable(lines, indent, name, variable)
  local text = ("%s%s: %s"):format(name, variable.is_optional and "?" or "", declarations.short_type(variable.type))
  lines[#lines + 1] = paragraph(indent, variable.about == "" and text or text .. " - " .. variable.about, 6)
end

-- A table's fields are listed once, under the last parameter that takes it.
local function add_variables(lines, variables, prefix)
  for i, variable in ipairs(variables) do
    add_variable(lines, 2, (prefix .. variable.name):match("(.-) ?$"), variable)
    local later = variables[i + 1] and declarations.fields_in(declared.types, variables[#variables].type) or {}
    for position, field in ipairs(declarations.fields_in(declared.types, variable.type)) do
      if later[position] ~= field then add_variable(lines, 4, field.name, field) end
    end
  end
end

local function entries_where(is_wanted)
  local entries = {}
  for _, entry in ipairs(declared.entries) do entries[#entries + 1] = is_wanted(entry) and entry or nil end
  return entries
end

local function names_by_page(entries)
  local lines = {}
  for _, page in ipairs(declared.pages) do
    local names = {}
    for _, entry in ipairs(entries) do
      local is_twin = entry.key:find("_$") and names[#names] and names[#names] .. "_" == entry.name:gsub("^ty%.", "")
      if is_twin then
        names[#names] = names[#names] .. "[_]"
      elseif entry.page == page then
        names[#names + 1] = entry.name:gsub("^ty%.", "")
      end
    end
    if names[1] then lines[#lines + 1] = paragraph(0, ("%s: %s"):format(page, table.concat(names, " ")), 4) end
  end
  return table.concat(lines, "\n")
end

local function summaries(entries)
  local lines = {}
  for i, entry in ipairs(entries) do
    lines[i] = paragraph(2, entry.signature, 4) .. "\n" .. paragraph(6, entry.about[1] or "")
  end
  return table.concat(lines, "\n")
end

local function describe_type(class)
  local meaning = class.meaning and " = " .. class.meaning:gsub("|", " | ") or ""
  local lines = {paragraph(0, declarations.short_type(class.name .. meaning), 4)}
  if class.about[1] then lines[2] = paragraph(2, table.concat(class.about, " ")) end
  add_variables(lines, declarations.fields_of(declared.types, class.name), "")
  local is_tensor = class.name == "tycho.Tensor"
  local methods = entries_where(function(entry) return entry.class == class or is_tensor and entry.is_operation end)
  if methods[1] then lines[#lines + 1] = (is_tensor and names_by_page or summaries)(methods) end
  return table.concat(lines, "\n")
end

local function describe_entry(entry)
  local also = entry.is_operation and ", also a tensor's method" or ""
  local lines = {paragraph(0, entry.signature .. also, 4), paragraph(2, table.concat(entry.about, " "))}
  add_variables(lines, entry.parameters or {}, "")
  add_variables(lines, entry.results or {}, "returns ")
  local inside = entries_where(function(other) return other.class.prefix == entry.name .. "." end)
  if inside[1] then lines[#lines + 1] = summaries(inside) end
  return table.concat(lines, "\n")
end

local function methods_of(noun)
  return WRITTEN_IN[noun] and require(WRITTEN_IN[noun]).methods or core.methods[noun] or {}
end

local function value_of(entry)
  if not entry.class.prefix then return rawget(methods_of(entry.name:match("^[^:]*")), entry.key) end
  local value = ty
  for key in entry.name:gmatch("%.([^.]+)") do value = select(2, pcall(function() return value[key] end)) end
  return value
end

local function type_named(name)
  for _, class in pairs(declared.types) do
    if not class.prefix and class.name:lower() == "tycho." .. name:lower():gsub("^tycho%.", "") then return class end
  end
end

local function describe_all(entries)
  local texts = {}
  for i, entry in ipairs(entries) do texts[i] = describe_entry(entry) end
  return texts[1] and table.concat(texts, "\n\n")
end

-- A name is tried in full, then as the end of any name, then as a type, then as a page.
local function about_name(asked)
  local name = asked:gsub("^tycho%.", ""):gsub("^ty%.", ""):gsub("^t:", ""):gsub("^tensor:", "")
  local on_page, class = entries_where(function(entry) return entry.page == name end), type_named(name)
  return describe_all(entries_where(function(entry) return entry.name == "ty." .. name or entry.name == name end))
    or describe_all(entries_where(function(entry) return entry.key == name end))
    or class and describe_type(class)
    or on_page[1] and summaries(on_page)
    or checks.refuse("nothing is named '%s'%s", asked:sub(1, 60), advice.on_function(name:match("[^.:]*$"), ty, "ty."))
end

local function about_value(value)
  local name = modules.mode_of(value) and "tycho.module" or rawget(debug.getmetatable(value) or {}, "__name")
  local class = type_named(tostring(name):match("^tycho%.(.*)") or "")
  return describe_all(entries_where(function(entry) return rawequal(value_of(entry), value) end))
    or class and describe_type(class)
    or checks.refuse("expected a name, or a function or an object of Tycho's, got %s", core.internal.describe(value))
end

local function overview()
  local advice_line = 'ty.help("matmul") or ty.help(ty.matmul) explains one name, and ty.help("views") a subject. ' ..
    "[_] marks those that have an in-place form."
  return names_by_page(declared.entries) .. "\n\n" .. paragraph(0, advice_line)
end

local function text_about(subject, surplus)
  if surplus ~= nil then checks.refuse("argument 2 is one too many") end
  if subject == nil or rawequal(subject, ty) then return overview() end
  return type(subject) == "string" and about_name(subject) or about_value(subject)
end

function help.help(subject, ...)
  print(errors.arguments_of("help", text_about, subject, ...))
end

return help
