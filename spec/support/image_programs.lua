-- Random programs over images, which mix convolutions with whatever may get in the way of a layout. Their values are
-- small integers, which every dtype holds exactly.
local ty = require "tycho"

local image_programs = {}

local SHAPES = {{2, 4, 4, 6}, {1, 8, 3, 4}, {3, 2, 6, 6}, {2, 8, 2, 2}, {2, 3, 5, 4}}

-- In each, A and B become earlier values, and # a small number.
local EXPRESSIONS = {
  "convolve(A, 1, 4 * #)", "convolve(A, 3, A:size(2))", "convolve(A, 3, 8)", "convolve(A, 1, A:size(2))",
  "convolve(A, 2, #)", "convolve(A, 3, 8):relu()", "convolve(A, 1, A:size(2)) + A", "nn.conv2d(A, B:clamp(0, 1))",
  "normalize(A)", "normalize(convolve(A, 1, 8))", "nn.max_pool2d(A, 2)",
  "nn.max_pool2d(A, 3, {stride = 1, padding = 1})", "nn.avg_pool2d(A * 4, 2)",
  "A + B", "A:maximum(B)", "A:relu()", "A:gt(0):where(B, 1)", "A:to('float64'):abs():to(A:dtype())", "A:clone()",
  "A:add_(B)", "A:relu_()", "A:copy_(B)", "A:narrow(#, 1, 1):fill_(#)", "A:narrow(2, 2, #):neg_()", "A[1]:add_(B[1])",
  "A:narrow(#, 2, 1)", "A:narrow(2, 1, 2)", "A:narrow(4, 2, 2)", "A[{{}, {1, -1, 2}}]", "A[{{}, {}, {1, -1, 2}}]",
  "A:transpose(#, 4)", "A:transpose(1, 2):contiguous()", "A:permute(1, 3, 4, 2):contiguous():permute(1, 4, 2, 3)",
  "A:reshape(A:size(1), -1, 2, 2)", "A:reshape(1, -1, A:size(3), A:size(4))", "A:reshape(-1, 2, A:size(3), A:size(4))",
  "A:flatten():narrow(1, #, 16):view(1, 2, 2, 4)", "A:diagonal(0, 2, 3):unsqueeze(2)", "A:flip(#)", "A:roll(1, #)",
  "ty.cat({A, B}, #)", "ty.cat({A, A}, 2)", "A:pad{1, 0, 0, #}", "A:narrow(2, 1, 1):expand(A:shape())",
  "A:max({#}, {keepdim = true}) + A", "A:sum({3, 4}, {keepdim = true})", "A:max({1, 3, 4}, {keepdim = true}) - A",
  "A:max({2, 3}, {keepdim = true})", "A - A:max()", "A:argmax(2, {keepdim = true}):to(A:dtype())", "A:cumsum(#)",
  "A:matmul(B:transpose(3, 4))", "gradient(A)",
}

-- Mostly zeros, and otherwise 1 or -1.
local NOISE = ty.randint(-1, 1, {4096}, {generator = ty.generator(1)})
  * ty.rand({4096}, {generator = ty.generator(2)}):lt(0.3)

local function helpers(device)
  local nn, noise = ty.nn, NOISE:to(device)
  local function drawn(shape, like) return noise:narrow(1, 1, ty.shape(shape):numel()):view(shape):to(like:dtype()) end
  local known = {ty = ty, nn = nn}
  function known.convolve(x, size, count)
    return nn.conv2d(x, drawn({count, x:size(2), size, size}, x), {padding = (size - 1) // 2})
  end
  function known.normalize(x)
    local mean = drawn({x:size(2)}, x)
    return nn.batch_norm(x, mean, mean:ones_like(), mean - 1, mean, {eps = 0})
  end
  known.gradient = ty.grad(function(x)
    return nn.max_pool2d(known.normalize(known.convolve(x, 3, 4)):relu(), 2):sum()
  end)
  return known
end

-- Gives a function of two inputs, which returns the values at those positions.
function image_programs.function_of(program, device, kept)
  local body, results = table.concat(program.lines, "\n"), table.concat(kept, "], v[")
  local text = ("local v = {...}\n%s\nreturn v[%s]"):format(body, results)
  return assert(load(text, "=program", "t", helpers(device)))
end

function image_programs.inputs(program, round, device)
  local options, where = {generator = ty.generator(round)}, {dtype = program.dtype, device = device}
  local function input() return ty.randint(-2, 2, program.shape, options):to(where) end
  return input(), input()
end

image_programs.ROUNDS = 3

local function runs_tamely(program)
  local run = image_programs.function_of(program, "cpu", {#program.lines + 2})
  for round = 1, image_programs.ROUNDS do
    local runs, last = pcall(run, image_programs.inputs(program, round, "cpu"))
    if not runs or last:dim() ~= 4 or last:numel() > 1000 or last:abs():max():item() > 60 then return false end
  end
  return true
end

function image_programs.draw(seed, length)
  math.randomseed(seed)
  local program = {shape = SHAPES[math.random(#SHAPES)], dtype = seed % 4 == 0 and "float32" or "float16", lines = {}}
  local lines, misses = program.lines, 0
  while #lines < length do
    local count = #lines + 2
    local function recent() return ("v[%d]"):format(math.random(math.max(1, count - 2), count)) end
    local names = {A = recent(), B = recent()}
    -- Every third line is a convolution, unless the recent values are too large for any.
    local expression = EXPRESSIONS[math.random(#lines % 3 == 0 and misses < 50 and 8 or #EXPRESSIONS)]
    expression = expression:gsub("%f[%w][AB]%f[%W]", names):gsub("#", function() return math.random(3) end)
    lines[#lines + 1] = ("v[%d] = %s"):format(count + 1, expression)
    if not runs_tamely(program) then lines[#lines] = nil end
    misses = #lines + 2 == count and misses + 1 or 0
  end
  program.kept = {length + 2, length + 1, math.random(length + 2)}
  program.text = ("seed %d, %s:\n%s"):format(seed, program.dtype, table.concat(lines, "\n"))
  return program
end

return image_programs
