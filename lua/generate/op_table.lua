-- The engine's table of elementwise operations: the declared ones, and a kernel for each of their derivatives.
local tracing = require "generate.tracing"

local op_table = {}

---@class generate.Row
---@field key string
---@field operands string[]
---@field operation generate.Operation That declares it.
---@field is_derivative? boolean
---@field rule string
---@field fault string
---@field steps string
---@field for_floats string
---@field for_integers string

local ONLY_INTEGERS = {logic = true, bits = true, shift = true}

local function traced_row(operation, key, f, operands)
  local steps, result = tracing.trace(f, #operands, operation.needs_float64)
  return {
    key = key, operands = operands, operation = operation, rule = "REAL", fault = "NONE",
    steps = table.concat(steps, " "), for_floats = result, for_integers = "0",
  }, #steps
end

local function declared_row(operation)
  local operands, dtypes = {}, operation.dtypes or "real"
  for position, parameter in ipairs(operation.parameters) do operands[position] = parameter.name end
  if type(operation.formula) == "function" then
    return (traced_row(operation, operation.key, operation.formula, operands))
  end
  assert(#operands <= tracing.MOST_OPERANDS, ("it has more than %d operands"):format(tracing.MOST_OPERANDS))
  return {
    key = operation.key, operands = operands, operation = operation, rule = dtypes:upper(),
    fault = (operation.fault or "none"):upper(), steps = "",
    for_floats = ONLY_INTEGERS[dtypes] and "0" or tracing.substituted(operation, operation.formula),
    for_integers = dtypes == "real" and "0"
      or tracing.substituted(operation, operation.integer_formula or operation.formula),
  }
end

-- A derivative of one operation is one kernel already.
local function derivative_row(operation, derivative)
  for _, name in ipairs(derivative.asks) do
    local input = operation.inputs[operation.positions[name]]
    local is_operand = input and input.type_name == "Operand" and (input.default or not input.is_optional)
    assert(is_operand or name == "g" or name == "result",
      ("a kernel cannot take '%s': set chooses_kernels, and declare the kernels"):format(name))
  end
  local row, step_count = traced_row(operation, derivative.kernel, derivative.compute, derivative.asks)
  row.is_derivative = true
  return step_count > 1 and row or nil
end

local function add_rows(groups, operation)
  local group = operation.dtypes == "hidden" and "hidden" or operation.namespace == "internal" and "private" or "public"
  table.insert(groups[group], declared_row(operation))
  for _, input in ipairs(type(operation.derivative) == "table" and operation.inputs or {}) do
    local derivative = operation.derivative[input.name]
    if type(derivative) == "table" and derivative.kernel then
      groups.private[#groups.private + 1] = derivative_row(operation, derivative)
    end
  end
end

---Gives the rows, and how many of them, which come first, C hosts can find by name.
---@param operations generate.Operation[]
---@return generate.Row[]
---@return integer
function op_table.rows(operations)
  local groups = {public = {}, private = {}, hidden = {}}
  for _, operation in ipairs(operations) do
    if operation.formula then tracing.add(operation) end
  end
  for _, operation in ipairs(operations) do
    if operation.formula then
      local is_valid, cause = pcall(add_rows, groups, operation)
      if not is_valid then error(("%s: %s: %s"):format(operation.module, operation.name, cause), 0) end
    end
  end
  local rows = {}
  for _, group in ipairs{groups.public, groups.private, groups.hidden} do
    table.move(group, 1, #group, #rows + 1, rows)
  end
  return rows, #groups.public
end

local function complex_line(row)
  local operation = row.operation
  if row.is_derivative or not operation.complex_formula then return nil end
  local gives = row.rule == "TEST" and "BOOL" or operation.gives_real and "REAL" or "COMPLEX"
  return ("  X(%s, %d, %s, %s)")
    :format(row.key, #row.operands, gives, tracing.substituted(operation, operation.complex_formula))
end

---@param rows generate.Row[]
---@param public_count integer
---@return string
function op_table.header(rows, public_count)
  local lines = {"#define TY_ELEMENTWISE_OPS(X)"}
  for _, row in ipairs(rows) do
    lines[#lines + 1] = ("  X(%s, %d, %s, %s, %s, %s, %s)")
      :format(row.key, #row.operands, row.rule, row.fault, row.steps, row.for_floats, row.for_integers)
  end
  local complex_lines = {"#define TY_COMPLEX_OPS(X)"}
  for _, row in ipairs(rows) do complex_lines[#complex_lines + 1] = complex_line(row) end
  return ("#define TY_PUBLIC_OP_COUNT %d\n\n%s\n\n%s\n")
    :format(public_count, table.concat(lines, " \\\n"), table.concat(complex_lines, " \\\n"))
end

return op_table
