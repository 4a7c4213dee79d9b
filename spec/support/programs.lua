-- Random programs of views, maps, writes in place, reductions and products, as Lua text. Each line is tried as it is
-- drawn, and kept if it runs. The values stay small whole numbers, so the order of a sum cannot change a result.
local ty = require "tycho"

local programs = {}

local SHAPES = {{4, 6}, {6, 4}, {24}, {2, 3, 4}, {1, 8}, {8, 8}, {6}, {}, {16, 33}, {33, 16}}
local DTYPES = {"float32", "float32", "float32", "float64", "bfloat16", "int32", "int64", "uint8"}
local LARGEST, MOST_ELEMENTS = 40, 1200

local function pick(list) return list[math.random(#list)] end

-- Capitals are tensors, D is a dimension, N a small number, and T a dtype.
local FORMS = {
  views = {
    "A:transpose(1, -1)", "A:transpose(1, -1)", "A:flatten()", "A:reshape(2, -1)", "A:reshape(-1, 3)",
    "A:select(D, -1)", "A:narrow(D, 2, A:size(D) - 1)", "A:narrow(D, 1, A:size(D) - 1)",
    "A:narrow(D, 1, A:size(D) // 2)", "A:unsqueeze(1):expand(2, table.unpack(A:shape()))", "A[{{1, -1, 2}}]",
    "A:contiguous()", "A:clone()", "A:diagonal()",
  },
  maps = {
    "A + B", "A + B", "A - B", "A * B", "A * N", "N - A", "A:abs()", "A:relu()", "A:maximum(B)", "A:clamp(-N, N)",
    "A ^ 3", "ty.where(A:gt(B), A, C)", "A:to(T)", "A:le(N) * B", "A % 5", "A // (B:abs() + 1)",
    "A:ones_like() * N + A", "ty.full(A:shape(), N, {device = device}) - A", "ty.tensor(N) * A",
  },
  writes = {
    "A:add_(B)", "A:mul_(-1)", "A:copy_(B)", "A:fill_(N)", "A:clamp_(-N, N)", "ty.sub(B, C, {out = A})", "A:relu_()",
    "A:index_copy_(1, ty.tensor({2}, {device = device}), B:narrow(1, 1, 1))", "A:masked_fill_(B:lt(0), N)",
  },
  others = {
    "A:sum(D)", "A:sum()", "(A * B):sum(D, {keepdim = true})", "A:max(D)", "A:argmax(D)", "A:cumsum(D)", "A:matmul(B)",
    "A:matmul(B:t())", "A:narrow(1, 1, 1):matmul(B) + N", "ty.cat({A, B}, D)", "A:flip(D)", "(A:sort(D))",
    "A + ty.randint(-3, 3, A:shape(), {device = device})", "A:cpu():neg():to(device)",
  },
}

-- What complex programs draw from, of which some gives reals. All of it is smooth.
local COMPLEX_FORMS = {
  views = {
    "A:real()", "A:imag()", "A:view_as_real()", "A:view_as_real()", "A:view_as_complex()", "A:view_as_complex()",
    "A:reshape(-1, 2):view_as_complex()", "A:flatten():unfold(1, 2, 2):view_as_complex()", "A:unfold(D, 2, 1)",
    table.unpack(FORMS.views),
  },
  maps = {
    "A + B", "A - B", "A * B", "A * N", "N - A", "A:conj()", "-A", "ty.complex(A:imag(), B:real())",
    "ty.complex(0, 1) * A", "A ^ 2", "A:to('complex128')", "A:ones_like() * N + A",
  },
  writes = {
    "A:add_(B)", "A:mul_(-1)", "A:copy_(B)", "A:fill_(N)", "ty.sub(B, C, {out = A})", "A:conj_()", "A:imag():neg_()",
    "A:real():copy_(B:imag())", "A:index_copy_(1, ty.tensor({2}, {device = device}), B:narrow(1, 1, 1))",
  },
  others = {
    "A:sum(D)", "A:sum()", "A:cumsum(D)", "ty.cat({A, B}, D)", "A:flip(D)", "A:roll(N, D)", "A:pad{1, N}", "A:tril()",
    "A:index_select(D, ty.tensor({2, 1, 2}, {device = device}))", "A:cpu():neg():to(device)",
  },
}

local KINDS = {"views", "views", "maps", "maps", "maps", "maps", "writes", "writes", "others"}

-- Recent tensors are likelier, which makes chains.
local function draw_line(count, forms)
  local chosen = {D = math.random(2), N = math.random(4), T = ("%q"):format(pick(DTYPES))}
  for name in ("ABC"):gmatch(".") do
    chosen[name] = ("t[%d]"):format(math.random(math.random(2) == 1 and 1 or count - 2, count))
  end
  return ("t[%d] = %s"):format(count + 1, (pick(forms[pick(KINDS)]):gsub("%f[%w_]%u%f[^%w_]", chosen)))
end

local function loaded(lines)
  return assert(load("local ty, device, t = ...\n" .. table.concat(lines, "\n"), "=program"))
end

local function is_tame(tensor)
  if tensor:numel() == 0 or tensor:numel() > MOST_ELEMENTS then return false end
  return (tensor:is_complex() and tensor or tensor:to("float64")):abs():max():item() <= LARGEST
end

---The same tensors for the same program and `round`.
function programs.inputs(program, round, device)
  local generator, inputs = ty.generator(round), {}
  local function draw(shape)
    return ty.randint(program.dtype == "uint8" and 0 or -3, 3, shape, {generator = generator, device = device})
  end
  for i, shape in ipairs(program.shapes) do
    inputs[i] = (program.is_complex and ty.complex(draw(shape), draw(shape)) or draw(shape)):to(program.dtype)
  end
  return inputs
end

---Gives some of the tensors that it makes of the list `t`.
function programs.run(program, device, t)
  program.chunk(ty, device, t)
  local kept = {}
  for i, position in ipairs(program.kept) do kept[i] = t[position] end
  return kept
end

local function runs_tamely(program)
  local t = programs.inputs(program, 1, "cpu")
  if not pcall(loaded(program.lines), ty, "cpu", t) then return false end
  for _, tensor in ipairs(t) do
    if not is_tame(tensor) then return false end
  end
  return true
end

function programs.draw(seed, length, complex_dtype)
  math.randomseed(seed)
  local shape = pick(SHAPES)
  local program = {shapes = {shape, shape, pick(SHAPES), shape}, dtype = pick(DTYPES), lines = {}}
  if complex_dtype then program.dtype, program.is_complex = complex_dtype, true end
  while #program.lines < length do
    table.insert(program.lines, draw_line(#program.shapes + #program.lines, complex_dtype and COMPLEX_FORMS or FORMS))
    if not runs_tamely(program) then table.remove(program.lines) end
  end
  local count = #program.shapes + length
  program.kept, program.chunk = {count, count - 1, math.random(count), math.random(count)}, loaded(program.lines)
  program.text = ("seed %d, %s:\n%s"):format(seed, program.dtype, table.concat(program.lines, "\n"))
  return program
end

return programs
