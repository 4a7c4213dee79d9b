-- The C of the binding: for each operation a body that reads its inputs and calls it, and its rows.
local binding = {}

local function mentions(expression, name)
  return expression:find("%f[%w_]" .. name .. "%f[^%w_]") ~= nil
end

local function is_function_name(expression)
  return expression:find("^[%w_]+$") ~= nil
end

local function gives_self(key)
  return key:find("_$") ~= nil
end

-- The tensors that the engine is to make. Other results are pushed by the expression, or are its value.
local function tensor_results(operation)
  for _, result in ipairs(operation.results) do
    if result.type_name ~= "Tensor" then return {} end
  end
  return (operation.lua or gives_self(operation.key)) and {} or operation.results
end

-- ---- Reading inputs ----

local function index_of(operation, input)
  local position = operation.positions[input.name]
  local option = ('option(call, "%s")'):format(input.name)
  if position > #operation.parameters then return option end
  for _, other in ipairs(operation.options) do
    if other.name == input.name then return ("is_given(call, %d) ? %d : %s"):format(position, position, option) end
  end
  return tostring(position)
end

local function number_in_c(value)
  if math.type(value) == "integer" then return ("(ty_scalar){TY_SCALAR_INTEGER, .integer = %d}"):format(value) end
  return ("(ty_scalar){TY_SCALAR_FLOAT, .real = %.17g}"):format(value)
end

local function default_in_c(input)
  local default, c_type = input.default, input.type.c
  for position, choice in ipairs(input.choices or {}) do
    if choice == default then return tostring(position - 1) end
  end
  if default == nil then return input.type.absent or ("(%s){0}"):format(c_type) end
  if c_type == "ty_scalar" then return number_in_c(default) end
  if c_type == "ty_operand" then return ("(ty_operand){NULL, %s}"):format(number_in_c(default)) end
  if c_type == "pair" then return ("(pair){{%d, %d}}"):format(default, default) end
  return math.type(default) == "float" and ("%.17g"):format(default) or tostring(default)
end

-- Gives the statements that come before, and the expression that reads it.
local function reading(operation, input)
  local name = input.name
  local is_self = name == "tensor" and operation.namespace == "tensor" and operation.positions[name] == 1
  local read = is_self and "self_of(call)" or input.type.read:gsub("%$", "at_" .. name)
  local lines = ("UNUSED int at_%s = %s;"):format(name, index_of(operation, input))
  if input.is_optional then lines = ("%s\n  UNUSED bool has_%s = is_given(call, at_%s);"):format(lines, name, name) end
  return lines, read
end

-- Such an operation widens halves as it reads them, so autocast need not copy them.
local function widens_by_option(operation)
  return operation.autocast == "float32" and not operation.lua and operation.positions.dtype
end

local function variable_of(operation, input)
  local lines, read = reading(operation, input)
  if input.is_optional and not input.is_unchecked then
    local default = input.name == "dtype" and widens_by_option(operation)
      and ("widened_by_autocast(call, %s)"):format(operation.inputs[1].name) or default_in_c(input)
    read = ("has_%s ? %s : %s"):format(input.name, read, default)
  end
  return ("%s\n  UNUSED %s %s = %s;"):format(lines, input.type.c, input.name, read)
end

-- ---- Bodies ----

local function arguments_of(operation)
  local names, declarations = {}, {}
  local function add(c_type, name)
    names[#names + 1], declarations[#names + 1] = name, c_type .. " " .. name
  end
  for position, input in ipairs(operation.inputs) do
    local is_read_only = input.type.c == "ty_tensor *" and not (position == 1 and gives_self(operation.key))
    add((is_read_only and "const " or "") .. input.type.c, input.name)
  end
  if operation.out or operation.in_place then add("ty_tensor *", "out") end
  for _, result in ipairs(tensor_results(operation)) do add("ty_tensor **", result.name) end
  return table.concat(names, ", "), table.concat(declarations, ", ")
end

local function expression_of(operation)
  if not operation.c then
    return ("MAP(%s, %s)"):format(operation.key, (arguments_of(operation):gsub(", out", ""):gsub(", result$", "")))
  end
  return is_function_name(operation.c) and ("%s(%s)"):format(operation.c, (arguments_of(operation))) or operation.c
end

local function check_uses(operation, expression, name)
  assert(mentions(expression, name) or mentions(expression, "call"),
    ("%s: %s: its C does not use '%s'"):format(operation.module, operation.name, name))
end

-- What allocates comes first, as a finalizer may then free a tensor that has been read.
local function c_body(operation)
  local lines, expression, results = {}, expression_of(operation), tensor_results(operation)
  for _, result in ipairs(results) do
    if not operation.formula then check_uses(operation, expression, result.name) end
    lines[#lines + 1] = ("ty_tensor **%s = %s(call);"):format(result.name, results[2] and "push_result" or "result_of")
  end
  local first_input = #lines + 1
  for _, input in ipairs(operation.inputs) do
    check_uses(operation, expression, input.name)
    table.insert(lines, input.type_name == "Tensors" and first_input or #lines + 1, variable_of(operation, input))
  end
  if operation.out or operation.in_place or operation.formula then
    if not operation.formula then check_uses(operation, expression, "out") end
    lines[#lines + 1] = "UNUSED ty_tensor *out = out_of(call);"
  end
  lines[#lines + 1] = operation.autocast == "own" and "ty_dtype autocast = autocast_of(call);" or nil
  local push = #operation.results == 1 and operation.results[1].type.push
  lines[#lines + 1] = push and ("%s(call->L, %s);\n  return TY_OK;"):format(push, expression)
    or ("return %s;"):format(expression)
  return lines
end

local function default_in_lua(input)
  local default = input.default
  if default == nil then return "lua_pushnil(call->L)" end
  if type(default) == "string" then return ('lua_pushstring(call->L, "%s")'):format(default) end
  return ("lua_push%s(call->L, %s)"):format(math.type(default) == "integer" and "integer" or type(default),
    math.type(default) == "float" and ("%.17g"):format(default) or default)
end

local function lua_body(operation)
  local lines = {"begin_lua_body(call);"}
  for _, input in ipairs(operation.inputs) do
    local before, read = reading(operation, input)
    if input.type_name == "Tensors" then read = ("check_tensors_at(call, at_%s)"):format(input.name) end
    local pass = input.type.push and ("%s(call->L, %s)"):format(input.type.push, read)
      or ("(void)%s, push_argument(call, at_%s)"):format(read, input.name)
    if input.is_optional then pass = ("if (has_%s) %s; else %s"):format(input.name, pass, default_in_lua(input)) end
    lines[#lines + 1] = ("%s\n  %s;"):format(before, pass)
  end
  lines[#lines + 1] = operation.autocast == "own" and "push_autocast(call->L, autocast_of(call));" or nil
  lines[#lines + 1] = "return end_lua_body(call);"
  return lines
end

-- The commonest operations share one body, which reads its operands straight into their places.
local function takes_only_operands(operation)
  if not operation.formula or operation.c then return false end
  for _, input in ipairs(operation.inputs) do
    if input.is_optional then return false end
  end
  return true
end

-- ---- Rows ----

local TABLES = {tensor = "NULL", ty = '"functions"'}

local function names_of(variables, last)
  local names = {}
  for i, variable in ipairs(variables) do names[i] = variable.name end
  names[#names + 1] = last
  return names[1] and ('"%s"'):format(table.concat(names, " ")) or "NULL"
end

local function parameters_of(operation, first_name)
  local words = {}
  for i, parameter in ipairs(operation.parameters) do
    words[i] = (i == 1 and first_name or parameter.name) .. (parameter.is_optional and "?" or "")
      .. (parameter.is_variadic and "..." or "")
  end
  return ('"%s"'):format(table.concat(words, " "))
end

local AUTOCAST_FLAGS = {half = " | TAKES_HALF", float32 = " | TAKES_FLOAT32", widest = " | TAKES_WIDEST"}

local function row(operation, fields)
  local flags = operation.lua and "RUNS_LUA" or (fields.reads_tables or operation.reads_tables) and "ANY_TABLES" or "0"
  if not widens_by_option(operation) then flags = flags .. (AUTOCAST_FLAGS[operation.autocast] or "") end
  return ('{%s, {"%s", %s, %s, %s, %s, %s, %s, %s, "%s", "%s"}},'):format(
    fields.table or TABLES[operation.namespace] or ('"%s"'):format(operation.namespace), fields.name, fields.body,
    fields.parameters, fields.options or "NULL", fields.makes and "&tensor_kind" or "NULL",
    operation.formula and "TY_OP_" .. (fields.kernel or operation.key) or "0", flags, operation.shortcut or "NULL",
    operation.module, fields.kernel and "internal." .. fields.kernel or operation.name)
end

local function add_operation(bodies, rows, operation)
  local body = takes_only_operands(operation) and "map_operands" or "run_" .. operation.name:gsub("%.", "_")
  if body ~= "map_operands" then
    local lines = operation.lua and lua_body(operation) or c_body(operation)
    bodies[#bodies + 1] = ("static ty_status %s(call *call) {\n  %s\n}\n"):format(body, table.concat(lines, "\n  "))
  end
  local results = tensor_results(operation)
  rows[#rows + 1] = row(operation, {
    name = operation.key, body = body, parameters = parameters_of(operation),
    options = names_of(operation.options, operation.out and "out" or nil), makes = #results == 1,
  })
  rows[#rows + 1] = operation.in_place and row(operation, {
    name = operation.key .. "_", body = body, parameters = parameters_of(operation, "tensor"),
    options = names_of(operation.options),
  }) or nil
  rows[#rows + 1] = operation.operator and row(operation, {
    name = operation.operator, body = "map_operands", parameters = parameters_of(operation), makes = true,
    reads_tables = true,
  }) or nil
end

---@param operations generate.Operation[]
---@param op_rows generate.Row[]
---@return string
function binding.functions(operations, op_rows)
  local bodies, rows = {}, {}
  for _, operation in ipairs(operations) do
    if operation.namespace ~= "c" then add_operation(bodies, rows, operation) end
  end
  for _, kernel in ipairs(op_rows) do
    rows[#rows + 1] = kernel.is_derivative and row(kernel.operation, {
      table = '"internal"', name = kernel.key, kernel = kernel.key, body = "map_operands", makes = true,
      parameters = ('"%s"'):format(table.concat(kernel.operands, " ")),
    }) or nil
  end
  return ("%s\nconst declared_row declared_rows[] = {\n  %s\n  {NULL},\n};\n")
    :format(table.concat(bodies, "\n"), table.concat(rows, "\n  "))
end

---Declares each C function that is given by its name alone. The compiler then holds its definition against that.
---@param operations generate.Operation[]
---@return string
function binding.prototypes(operations)
  local lines = {}
  for _, operation in ipairs(operations) do
    if operation.c and is_function_name(operation.c) then
      lines[#lines + 1] = ("TY_FOR_BACKENDS ty_status %s(%s);\n"):format(operation.c, select(2,
        arguments_of(operation)))
    end
  end
  return table.concat(lines)
end

return binding
