-- Writes the reference, a page for each file of annotations: reference.lua FOLDER FILE... `make reference` runs it.
local declarations = require "tycho.help.declarations"

local folder, sources = arg[1], {}
for _, path in ipairs{select(2, ...)} do
  local file <close> = assert(io.open(path))
  sources["tycho.meta." .. path:match("([^/]*)%.lua$")] = file:read("a")
end
local declared = declarations.read(sources)

local TITLES = {
  tycho = "The library", blas = "BLAS", cuda = "CUDA", fft = "Fourier transforms", linalg = "Linear algebra",
}

local function title_of(page)
  return TITLES[page] or page:gsub("_", " "):gsub("^%l", string.upper)
end

-- Outside backquotes, what Markdown would take for emphasis, a tag or the end of a cell stays text.
local function escaped(text)
  return (text .. "``"):gsub("([^`]*)(`[^`]*`)", function(prose, code)
    return prose:gsub("[*<|]", "\\%0") .. code:gsub("|", "\\|")
  end):sub(1, -3)
end

local function linked(kind)
  return (escaped(kind):gsub(declarations.OPTIONS_CLASS, "table"):gsub("tycho%.([%w._]+)", function(name)
    local class = declared.types["tycho." .. name]
    if not class or class.prefix then return name end
    return ("[%s](%s.md#%s-type)"):format(name, class.page, name:lower():gsub("%.", ""))
  end))
end

local function add_table(lines, heading, variables, results)
  local rows = {}
  local function add_row(name, variable)
    local cells = {name, linked(variable.type), escaped(variable.about)}
    rows[#rows + 1] = ("| %s |"):format(table.concat(cells, " | ")):gsub("  |", " |")
  end
  for _, variable in ipairs(variables) do
    add_row(("`%s%s`"):format(variable.name, variable.is_optional and "?" or ""), variable)
  end
  local options = variables[1] and variables[#variables].type:match(declarations.OPTIONS_CLASS)
  for _, option in ipairs(options and declarations.fields_of(declared.types, options) or {}) do
    add_row(("option `%s`"):format(option.name), option)
  end
  for _, result in ipairs(results) do add_row(result.name == "" and "returns" or "returns " .. result.name, result) end
  if #rows == 0 then return end
  lines[#lines + 1] = ("| %s | type | |\n| --- | --- | --- |\n%s"):format(heading, table.concat(rows, "\n"))
end

local function add_about(lines, about)
  if about[1] then lines[#lines + 1] = escaped(table.concat(about, "\n")) end
end

-- The tables inside `ty`, and its other fields, take one row each.
local function add_fields(lines, entries)
  local rows = {}
  for _, entry in ipairs(entries) do
    if entry.field then rows[#rows + 1] = ("| `%s` | %s |"):format(entry.signature, escaped(entry.about[1])) end
  end
  if #rows > 0 then lines[#lines + 1] = "| name | |\n| --- | --- |\n" .. table.concat(rows, "\n") end
end

-- An in-place twin takes one line under its operation.
local function add_functions(lines, entries)
  for i, entry in ipairs(entries) do
    if entries[i - 1] and entry.name == entries[i - 1].name .. "_" then
      lines[#lines + 1] = ("`%s` does it in place."):format(entry.signature)
    elseif not entry.field then
      lines[#lines + 1] = "## " .. entry.name
      lines[#lines + 1] = ("`%s`%s"):format(entry.signature, entry.is_operation and ", also a tensor's method" or "")
      add_about(lines, entry.about)
      add_table(lines, "parameter", entry.parameters, entry.results)
    end
  end
end

local function add_types(lines, page)
  local names = {}
  for name, class in pairs(declared.types) do
    local is_listed = class.prefix or name:find(declarations.OPTIONS_CLASS)
    if class.page == page and not is_listed then names[#names + 1] = name end
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local class = declared.types[name]
    lines[#lines + 1] = ("## %s (type)"):format(declarations.short_type(name))
    add_about(lines, class.about)
    if class.meaning then lines[#lines + 1] = linked(class.meaning) end
    add_table(lines, "field", declarations.fields_of(declared.types, name), {})
  end
end

local function write(name, lines)
  local file <close> = assert(io.open(("%s/%s.md"):format(folder, name), "w"))
  assert(file:write("<!-- `make reference` writes this page from lua/tycho/ops and lua/tycho/meta. -->\n"))
  assert(file:write(table.concat(lines, "\n\n"), "\n"))
end

local index = {"# Reference", "Every public name, as `ty.help` and editors show it. A `?` marks what may be left out."}
for _, page in ipairs(declared.pages) do
  local lines, entries, names = {"# " .. title_of(page)}, {}, {}
  for _, entry in ipairs(declared.entries) do
    if entry.page == page then entries[#entries + 1], names[#names + 1] = entry, entry.name:gsub("^ty%.", "") end
  end
  add_fields(lines, entries)
  add_functions(lines, entries)
  add_types(lines, page)
  write(page, lines)
  index[#index + 1] = ("## [%s](%s.md)\n\n`%s`"):format(title_of(page), page, table.concat(names, " "))
end
write("README", index)
