-- Einstein summation. A term is a function that makes a tensor from the operands, with a label for each dimension of
-- that. Terms are contracted in pairs, each by one batched matrix product, and the pair with the smallest result goes
-- first. Working that out takes longer than a small product, so the last term is kept for calls with the same shapes.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local methods = core.methods.tensor

local MOST_OPERANDS, MOST_KEPT = 64, 256

local function find(list, wanted, from)
  for position = from or 1, #list do
    if list[position] == wanted then return position end
  end
end

local function filter(list, accepts)
  local kept = {}
  for _, value in ipairs(list) do
    if accepts(value) then kept[#kept + 1] = value end
  end
  return kept
end

local function joined(...)
  local all = {}
  for _, list in ipairs{...} do table.move(list, 1, #list, #all + 1, all) end
  return all
end

local function are_same(list, other)
  return table.concat(list, " ") == table.concat(other, " ")
end

---- The equation. A label is a letter, or, under "...", the number of a dimension counted from the last of those. ----

-- Gives the labels, and how many of them the dots stand for.
local function read_labels(text, count_dotted)
  local before, dots, after = text:match("^([A-Za-z]*)(%.*)([A-Za-z]*)$")
  if not before or (dots ~= "" and dots ~= "...") then
    checks.refuse("expected letters and at most one '...', got '%s'", text:sub(1, 60))
  end
  local labels, dotted = {}, dots == "" and 0 or count_dotted(#before + #after)
  for letter in before:gmatch(".") do labels[#labels + 1] = letter end
  for from_last = dotted, 1, -1 do labels[#labels + 1] = from_last end
  for letter in after:gmatch(".") do labels[#labels + 1] = letter end
  return labels, dotted
end

local function read_terms(left, operands)
  local texts, terms, most_dotted = {}, {}, 0
  for text in (left .. ","):gmatch("([^,]*),") do texts[#texts + 1] = text end
  if #texts ~= #operands then checks.refuse("the equation has %d operands, got %d", #texts, #operands) end
  for i, tensor in ipairs(operands) do
    local labels, dotted = read_labels(texts[i], function(letters) return math.max(tensor:dim() - letters, 0) end)
    if #labels ~= tensor:dim() then
      checks.refuse("'%s' does not fit operand %d, of shape %s", texts[i]:sub(1, 60), i, tensor:shape())
    end
    terms[i] = {make = function(given) return given[i] end, labels = labels, shape = {table.unpack(tensor:shape())}}
    most_dotted = math.max(most_dotted, dotted)
  end
  return terms, most_dotted
end

-- Without an arrow, the result has the dots and then the letters that occur once, in alphabetical order.
local function implied_output(left)
  local once = {}
  for letter in left:gmatch("[A-Za-z]") do
    if select(2, left:gsub(letter, "")) == 1 then once[#once + 1] = letter:byte() end
  end
  table.sort(once)
  return "..." .. string.char(table.unpack(once))
end

local function measure(terms)
  local sizes = {}
  for _, term in ipairs(terms) do
    for dim, label in ipairs(term.labels) do
      local size, known = term.shape[dim], sizes[label]
      local first_size = term.shape[find(term.labels, label)]
      local clash = size ~= first_size and first_size or size ~= known and size ~= 1 and known ~= 1 and known
      if clash then
        checks.refuse("'%s' has the sizes %d and %d", math.type(label) and "..." or label, clash, size)
      end
      if known == nil or known == 1 then sizes[label] = size end
    end
  end
  return sizes
end

local function read_equation(equation, operands)
  local left, right = equation:gsub("%s", ""), nil
  if left:find("->", 1, true) then left, right = left:match("^(.-)%->(.*)$") end
  local terms, dotted = read_terms(left, operands)
  local sizes = measure(terms)
  local output = read_labels(right or implied_output(left), function() return dotted end)
  for position, label in ipairs(output) do
    if not sizes[label] then checks.refuse("'%s' is in the result, but in no operand", label) end
    if find(output, label) ~= position then checks.refuse("'%s' is in the result twice", label) end
  end
  return terms, output, sizes
end

---- Terms ----

-- The term that a method of its tensor gives.
local function after(term, labels, method, ...)
  local make, arguments = term.make, {...}
  return {labels = labels, make = function(given) return method(make(given), table.unpack(arguments)) end}
end

local function dims_of(term, labels)
  local dims = {}
  for i, label in ipairs(labels) do dims[i] = find(term.labels, label) end
  return dims
end

local function sizes_of(labels, sizes)
  local list, count = {}, 1
  for i, label in ipairs(labels) do list[i], count = sizes[label], count * sizes[label] end
  return list, count
end

local function take_diagonals(term)
  for dim, label in ipairs(term.labels) do
    local again = find(term.labels, label, dim + 1)
    if again then
      local labels = joined(term.labels, {label})
      table.remove(labels, again)
      table.remove(labels, dim)
      return take_diagonals(after(term, labels, methods.diagonal, 0, dim, again))
    end
  end
  return term
end

local function keep_only(term, is_needed, dtype)
  local unneeded = filter(term.labels, function(label) return not is_needed(label) end)
  if #unneeded == 0 then return term end
  return after(term, filter(term.labels, is_needed), methods.sum, dims_of(term, unneeded), {dtype = dtype})
end

local function in_order(term, labels)
  return are_same(term.labels, labels) and term or after(term, labels, methods.permute, dims_of(term, labels))
end

-- Tells the labels that the result has, or a term other than those at `first` and `second`.
local function needed_beside(terms, output, first, second)
  return function(label)
    for position, term in ipairs(terms) do
      if position ~= first and position ~= second and find(term.labels, label) then return true end
    end
    return find(output, label) ~= nil
  end
end

local function as_matrices(term, sizes, batch, rows, columns)
  local function count(labels) return (select(2, sizes_of(labels, sizes))) end
  local shape = joined({batch[1] and count(batch)}, {count(rows), count(columns)})
  term = in_order(term, joined(batch, rows, columns))
  return (are_same(sizes_of(term.labels, sizes), shape) and term or after(term, nil, methods.reshape, shape)).make
end

local function contract(a, b, is_needed, sizes)
  local shared = filter(a.labels, function(label) return find(b.labels, label) end)
  local function is_own(label) return not find(shared, label) end
  local batch, inner = filter(shared, is_needed), filter(shared, function(label) return not is_needed(label) end)
  local rows, columns = filter(a.labels, is_own), filter(b.labels, is_own)
  local left, right = as_matrices(a, sizes, batch, rows, inner), as_matrices(b, sizes, batch, inner, columns)
  local multiply, labels = #inner == 0 and methods.mul or methods.matmul, joined(batch, rows, columns)
  local product = {labels = labels, make = function(given) return multiply(left(given), right(given)) end}
  if #batch <= 1 and #rows == 1 and #columns == 1 then return product end
  return after(product, labels, methods.reshape, (sizes_of(labels, sizes)))
end

local function cheapest_pair(terms, output, sizes)
  local best, best_first, best_second = math.huge, 1, 2
  for first = 1, #terms - 1 do
    for second = first + 1, #terms do
      local count, labels = 1.0, joined(terms[first].labels, terms[second].labels)
      local is_needed = needed_beside(terms, output, first, second)
      for position, label in ipairs(labels) do
        if find(labels, label) == position and is_needed(label) then count = count * sizes[label] end
      end
      if count < best then best, best_first, best_second = count, first, second end
    end
  end
  return best_first, best_second
end

local function takes_several_steps(terms, output)
  if #terms ~= 2 then return #terms > 2 end
  for position, term in ipairs(terms) do
    if #filter(term.labels, needed_beside(terms, output, position)) < #term.labels then return true end
  end
  return false
end

-- Halves are rounded once, at the end: a step on the way could overflow.
local function prepare(equation, operands)
  local terms, output, sizes = read_equation(equation, operands)
  local dtype = operands[1]:dtype()
  local working = tools.traits(operands[1]).is_half and takes_several_steps(terms, output) and "float32" or dtype
  for position, term in ipairs(terms) do
    local own, shape = term.shape, sizes_of(term.labels, sizes)
    if working ~= dtype then term = after(term, term.labels, methods.to, working) end
    if not are_same(own, shape) then term = after(term, term.labels, methods.expand, shape) end
    terms[position] = keep_only(take_diagonals(term), needed_beside(terms, output, position), working)
  end
  while #terms > 1 do
    local first, second = cheapest_pair(terms, output, sizes)
    local a, b = terms[first], terms[second]
    -- The result's last label goes on the right, which may spare it a transposition.
    if find(a.labels, output[#output]) and not find(b.labels, output[#output]) then a, b = b, a end
    terms[first] = contract(a, b, needed_beside(terms, output, first, second), sizes)
    table.remove(terms, second)
  end
  local result = in_order(terms[1], output)
  if working ~= dtype then result = after(result, output, methods.to, dtype) end
  if #operands == 1 then return after(result, output, methods.clone).make end
  return (result == terms[1] and result or after(result, output, methods.contiguous)).make
end

local kept, kept_count = {}, 0

local function evaluate(equation, operands)
  local key = operands[1]:dtype()
  for _, operand in ipairs(operands) do key = key .. ";" .. table.concat(operand:shape(), ",") end
  key = key .. " " .. equation
  local make = kept[key]
  if not make then
    make = prepare(equation, operands)
    if kept_count == MOST_KEPT then kept, kept_count = {}, 0 end
    kept[key], kept_count = make, kept_count + 1
  end
  return make(operands)
end

-- Complex numbers go with the dtype of their parts.
local function of_one_dtype(operands)
  local first, complex = operands[1]:dtype(), nil
  for _, operand in ipairs(operands) do
    local own = operand:dtype()
    if own ~= first then
      if core.dtypes[own].real ~= core.dtypes[first].real then
        checks.refuse("the dtypes differ, %s and %s: cast one with :to()", first, own)
      end
      complex = core.dtypes[own].complex
    end
  end
  if not complex then return operands end
  local cast = {}
  for i, operand in ipairs(operands) do cast[i] = operand:to(complex) end
  return cast
end

op "ty.einsum" {
  'Multiplies and sums tensors of one dtype, given one by one or in a list, by an equation such as "ij,jk->ik".',
  autocast = "half",
  parameters = "equation: string, operands...: Tensors",
  lua = function(equation, operands)
    if #operands > MOST_OPERANDS then checks.refuse("expected 1 to %d tensors, got %d", MOST_OPERANDS, #operands) end
    if #equation > 64 * MOST_OPERANDS then checks.refuse("the equation is too long, at %d bytes", #equation) end
    return evaluate(equation, of_one_dtype(operands))
  end,
  samples = {{"ty.@('bij,jk->kb', a, b), ty.@('ii', b), ty.@('...i,ij,jj->...', a, b, b)", {2, 3, 4}, {4, 4}}},
}

return op
