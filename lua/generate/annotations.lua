-- The annotations of a family, for editors. ty.help and docs/reference are made from them.
local annotations = {}

local CLASSES = {
  tensor = "tycho.Operations", ty = "tycho", nn = "tycho.Nn", blas = "tycho.Blas", linalg = "tycho.Linalg",
  fft = "tycho.Fft",
}

local OUT = {name = "out", type = {annotation = "tycho.Tensor"}, about = "Takes the result, and must have its shape."}

local function table_of(operation)
  return operation.namespace == "tensor" and "operations" or operation.namespace
end

local function about(variable)
  local default = variable.default
  if default == nil or default == false then return variable.about end
  local text = type(default) == "string" and ('"%s"'):format(default) or tostring(default):gsub("e%-0", "e-")
  return (("%s By default %s."):format(variable.about, text):gsub("^ ", ""))
end

local function tag(kind, name, annotation, text)
  return (("---@%s %s %s %s"):format(kind, name, annotation, text):gsub(" +$", ""))
end

-- Gives its name, if there are any options.
local function add_options(lines, operation, key, has_out)
  local options = {table.unpack(operation.options)}
  options[#options + 1] = has_out and OUT or nil
  if not options[1] then return nil end
  if options[1] == OUT then return "tycho.Out" end
  local class = ("tycho.options.%s%s"):format(operation.name:match("^%a+%.") or "", key)
  lines[#lines + 1] = "---@class " .. class
  for _, option in ipairs(options) do
    lines[#lines + 1] = tag("field", option.name .. "?", option.type.annotation, about(option))
  end
  lines[#lines + 1] = ""
  return class
end

-- The options may stand in place of any parameter that can be left out.
local function add_parameters(lines, operation, options, is_twin)
  local names, or_options = {}, options and "|" .. options or ""
  for position, parameter in ipairs(operation.parameters) do
    local name, annotation = parameter.name, parameter.type.annotation
    if is_twin and position == 1 then name, annotation = "tensor", "tycho.Tensor" end
    if parameter.type_name == "Tensors" and parameter.is_variadic then annotation = "tycho.Tensor|" .. annotation end
    names[position] = name
    lines[#lines + 1] = tag("param", name .. (parameter.is_optional and "?" or ""),
      annotation .. (parameter.is_optional and or_options or ""), about(parameter))
    if parameter.is_variadic then
      local each = ({Integers = "integer", Tensors = "tycho.Tensor"})[parameter.type_name] or annotation
      lines[#lines + 1] = tag("param", "...", each .. or_options, options and "More of them, then the options." or "")
      return table.concat(names, ", ") .. ", ..."
    end
  end
  if options then lines[#lines + 1], names[#names + 1] = tag("param", "options?", options, ""), "options" end
  return table.concat(names, ", ")
end

local function add_function(lines, operation, is_twin)
  local key = operation.key .. (is_twin and "_" or "")
  local options = add_options(lines, operation, key, operation.out and not is_twin)
  for _, line in ipairs(is_twin and {("Does %s in place."):format(operation.key)} or operation) do
    lines[#lines + 1] = "---" .. line
  end
  local parameters = add_parameters(lines, operation, options, is_twin)
  for _, result in ipairs(operation.results) do
    local name = result.is_variadic and "..." or operation.results[2] and result.name or ""
    lines[#lines + 1] = tag("return", result.type.annotation .. (result.is_optional and "?" or ""), name, result.about)
  end
  lines[#lines + 1] = ("function %s.%s(%s) end\n"):format(table_of(operation), key, parameters)
end

---@param operations generate.Operation[]
---@param family string
---@return string
function annotations.of_family(operations, family)
  local lines, has_table = {"---@meta _", ("-- The build writes this from tycho/ops/%s.\n"):format(family)}, {}
  for _, operation in ipairs(operations) do
    if operation.family == family and operation.is_public and not operation.key:find("^__") then
      local namespace = operation.namespace
      if not has_table[namespace] then
        lines[#lines + 1] = ("---@class %s\nlocal %s = {}\n"):format(CLASSES[namespace], table_of(operation))
      end
      has_table[namespace] = true
      add_function(lines, operation)
      if operation.in_place then add_function(lines, operation, true) end
    end
  end
  return table.concat(lines, "\n")
end

return annotations
