-- Walks a parsed template. Each pass of a loop, call of a macro and captured body has a scope of its own.
local access = require "tycho.text.jinja.access"
local calls = require "tycho.text.jinja.calls"
local filters = require "tycho.text.jinja.filters"
local globals = require "tycho.text.jinja.globals"
local limits = require "tycho.text.jinja.limits"
local loops = require "tycho.text.jinja.loops"
local operators = require "tycho.text.jinja.operators"
local printing = require "tycho.text.jinja.printing"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local tests = require "tycho.text.jinja.tests"
local values = require "tycho.text.jinja.values"

local evaluator = {}

local nested, is_true = limits.nested, values.is_true

---@class tycho.jinja.Scope
---@field variables table<string, any>
---@field hidden? table<string, true> See tycho.jinja.Block.
---@field outer? tycho.jinja.Scope
---@field place {line: integer}

---@type table<string, fun(node: table, scope: tycho.jinja.Scope): any>
local EXPRESSIONS = {}
-- These add to `output`, and give "break" or "continue" if they met one.
---@type table<string, fun(node: table, scope: tycho.jinja.Scope, output: tycho.jinja.String[]): string?>
local STATEMENTS = {}

local function inside(scope, body)
  return {variables = {}, hidden = body.hidden, outer = scope, place = scope.place}
end

local function evaluate(node, scope)
  return nested(EXPRESSIONS[node.type], node, scope)
end

local function run(body, scope, output)
  for _, node in ipairs(body) do
    scope.place.line = node.line
    local jump = nested(STATEMENTS[node.type], node, scope, output)
    if jump then return jump end
  end
end

local function text_of(body, scope)
  local output, line = {}, scope.place.line
  run(body, scope, output)
  scope.place.line = line
  return strings.join(output)
end

-- ---- Expressions ----

local function evaluate_all(nodes, scope)
  local results = {}
  for i, node in ipairs(nodes) do results[i] = evaluate(node, scope) end
  return results
end

local function arguments_of(node, scope)
  local arguments = {named = values.dict()}
  local function add(value) arguments[#arguments + 1] = value end
  local function add_named(name, value)
    if values.get(arguments.named, name) ~= nil then refuse("'%s' is given twice", strings.excerpt(name)) end
    values.put(arguments.named, name, value)
  end
  for _, argument in ipairs(node.arguments) do
    local value = evaluate(argument.value, scope)
    if argument.name then
      add_named(argument.name, value)
    elseif argument.stars == "**" then
      for _, pair in ipairs(values.pairs(values.expect(value, "dict", "'**'"))) do
        add_named(values.expect(pair[1], "string", "the name of an argument"), pair[2])
      end
    elseif argument.stars then
      values.map(value, add)
    else
      add(value)
    end
  end
  return arguments
end

function EXPRESSIONS.constant(node)
  return node.value
end

function EXPRESSIONS.variable(node, scope)
  repeat
    local value = scope.variables[node.name]
    if value ~= nil then return value end
    if scope.hidden and scope.hidden[node.name] then return values.undefined(node.name) end
    scope = scope.outer
  until not scope
  return globals[node.name] or values.undefined(node.name)
end

function EXPRESSIONS.sequence(node, scope)
  return values.sequence(node.kind, evaluate_all(node.items, scope))
end

function EXPRESSIONS.dict(node, scope)
  local dict = values.dict()
  for _, entry in ipairs(node.entries) do values.put(dict, evaluate(entry.key, scope), evaluate(entry.value, scope)) end
  return dict
end

function EXPRESSIONS.capture(node, scope)
  return text_of(node.body, inside(scope, node.body))
end

function EXPRESSIONS.attribute(node, scope)
  return access.attribute(evaluate(node.subject, scope), node.name)
end

function EXPRESSIONS.item(node, scope)
  return access.item(evaluate(node.subject, scope), evaluate(node.key, scope))
end

function EXPRESSIONS.slice(node, scope)
  return access.slice(table.unpack(evaluate_all({node.subject, node.start, node.stop, node.step}, scope)))
end

function EXPRESSIONS.call(node, scope)
  local callee = values.expect(evaluate(node.subject, scope), "function", "a call")
  return callee.call(arguments_of(node, scope))
end

-- As in Jinja, an unknown one is no error in a branch that is not taken.
for type, builtins in pairs{filter = filters, test = tests} do
  EXPRESSIONS[type] = function(node, scope)
    local builtin = builtins[node.name] or refuse("the %s '%s' is not supported", type, node.name)
    return builtin(evaluate(node.subject, scope), arguments_of(node, scope))
  end
end

function EXPRESSIONS.sign(node, scope)
  local value = evaluate(node.subject, scope)
  if not values.number(value) then refuse("cannot apply '%s' to %s", node.sign, values.noun(value)) end
  return operators["*"](value, node.sign == "-" and -1 or 1)
end

function EXPRESSIONS.binary(node, scope)
  return operators[node.symbol](evaluate(node.left, scope), evaluate(node.right, scope))
end

function EXPRESSIONS.comparison(node, scope)
  local left = evaluate(node.left, scope)
  for _, link in ipairs(node.links) do
    local right = evaluate(link.right, scope)
    if not operators[link.symbol](left, right) then return false end
    left = right
  end
  return true
end

EXPRESSIONS["not"] = function(node, scope)
  return not is_true(evaluate(node.subject, scope))
end

for type, decisive in pairs{["and"] = false, ["or"] = true} do
  EXPRESSIONS[type] = function(node, scope)
    local left = evaluate(node.left, scope)
    if is_true(left) == decisive then return left end
    return evaluate(node.right, scope)
  end
end

function EXPRESSIONS.conditional(node, scope)
  if is_true(evaluate(node.condition, scope)) then return evaluate(node.value, scope) end
  if node.otherwise then return evaluate(node.otherwise, scope) end
  return values.undefined(nil, nil, "the condition is false, and has no 'else'")
end

-- ---- Statements ----

local function assign(target, value, scope)
  if target.type == "variable" then
    scope.variables[target.name] = value
  elseif target.type == "attribute" then
    local namespace = values.expect(evaluate(target.subject, scope), "namespace", "setting an attribute")
    values.put(namespace.attributes, target.name, value)
  else
    local items = values.map(value)
    if #items ~= #target.items then refuse("expected %d values to unpack, got %d", #target.items, #items) end
    for i, item in ipairs(items) do assign(target.items[i], item, scope) end
  end
end

function STATEMENTS.print(node, scope, output)
  output[#output + 1] = printing.str(evaluate(node.value, scope))
end

function STATEMENTS.set(node, scope)
  assign(node.target, evaluate(node.value, scope), scope)
end

function STATEMENTS.jump(node)
  return node.jump
end

STATEMENTS["if"] = function(node, scope, output)
  for _, branch in ipairs(node.branches) do
    scope.place.line = branch.line
    if is_true(evaluate(branch.condition, scope)) then return run(branch.body, scope, output) end
  end
  return run(node.otherwise, scope, output)
end

STATEMENTS["for"] = function(node, scope, output)
  local function scope_with(item, body)
    limits.steps(1)
    local inner = inside(scope, body)
    assign(node.target, item, inner)
    return inner
  end
  local function is_wanted(item) return is_true(evaluate(node.condition, scope_with(item, {}))) end
  local loop = loops.start(values.items(evaluate(node.items, scope)), node.condition and is_wanted)
  -- Jinja runs the `else` unless some pass has reached the end of the body.
  local has_finished_one = false
  for item in loop.advance do
    local inner = scope_with(item, node.body)
    inner.variables.loop = loop
    local jump = run(node.body, inner, output)
    if jump == "break" then break end
    has_finished_one = has_finished_one or not jump
  end
  if not has_finished_one then return run(node.otherwise, inside(scope, node.otherwise), output) end
end

function STATEMENTS.macro(node, scope)
  scope.variables[node.name] = calls.value(node.name, function(_, arguments)
    limits.steps(#node.parameters)
    local inner, bound = inside(scope, node.body), calls.bind(node.name, node.parameters, arguments)
    for i, name in ipairs(node.parameters) do
      inner.variables[name] = bound[i] == nil and values.undefined(name) or bound[i]
    end
    for i, name in ipairs(node.parameters) do
      if bound[i] == nil and node.defaults[name] then inner.variables[name] = evaluate(node.defaults[name], inner) end
    end
    return text_of(node.body, inner)
  end)
end

---Keeps `place.line` at the line that it runs, for errors.
---@param body table[]
---@param variables table<string, any>
---@param place {line: integer}
---@return tycho.jinja.String
function evaluator.render(body, variables, place)
  return text_of(body, inside({variables = variables, place = place}, body))
end

return evaluator
