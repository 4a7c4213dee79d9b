-- What derivatives_spec checks against finite differences: Lua text in the inputs a, b, c and d, then their shapes. The
-- inputs lie between -1 and 1. Text that is not an expression must return its results. A case covers the functions that
-- it names.
local cases = {}

local function add(text, ...)
  cases[#cases + 1] = {text = text, shapes = {...}}
end

local function each(words, template, ...)
  for word in words:gmatch("%S+") do add((template:gsub("@", word)), ...) end
end

-- Public functions that are neither covered here nor declared constant in tycho.derivatives.
cases.without_derivative = [[
  unique
  empty zeros ones full eye range linspace rand randn randint randperm from_bytes from_buffer seed generator shape
  allocator arena synced load save scope grad value_and_grad bench profile clock set_threads print_options info
  default_generator progress help compile explain
  Module Sequential Linear Conv2d Embedding LayerNorm RMSNorm BatchNorm Dropout MaxPool2d AvgPool2d Flatten
]]

-- ---- Elementwise ----

local M = {2, 3}

each("neg abs exp expm1 sin cos tan asin acos atan sinh cosh tanh erf sigmoid relu silu gelu reciprocal", "a:@()", M)
each("sqrt rsqrt log log1p log2 log10", "(a + 1.5):@()", M)
each("neg exp expm1 tan tanh sigmoid relu reciprocal sqrt rsqrt floor", "(a + 1.5):@_() * a", M)
each("exp2 asinh atanh erfc softplus leaky_relu elu", "a:@()", M)
add("(a + 2.5):acosh()", M)
each("hypot logaddexp leaky_relu elu", "a:@(b), a:@(0.3), ty.@(-0.3, b)", M, {3})
add("a:lerp(b, c), a:lerp(2, 0.25), ty.lerp(1, 2, c)", M, {3}, {2, 1})
each("add sub", "a:@(b, {alpha = -3}), a:clone():@_(b, {alpha = 0.5})", M, {3})
each("trunc floor", "(a * 9):div(b, {rounding_mode = '@'}) * a", M, {3})
add("a:gelu{approximate = 'tanh'}", M)
each("floor ceil round trunc sign", "(a * 3):@() * a", M)
each("add sub mul div atan2 minimum maximum remainder fmod", "a:@(b), a:@(0.3), ty.@(0.3, b)", {2, 1, 3}, {4, 1})
each("add sub div", "a:clone():@_(b)", M, {3})
add("a + b, a - b, a * b, a / b, a % b, -a, a // b * a, a * a", M, {})
add("(a + 1.5):pow(b), a ^ 2, a ^ 3, a ^ 0 * a, (a + 1.5) ^ -0.5, 2.3 ^ b, a ^ int{1, 0, 3}", M, {3})
add("a * int{1, 2, 3}, a * int{1, 0, 1}:to('bool'), int{1, 2, 3} / a, int{1, 2, 3} ^ a, a:atan2(int{1, 2, 3})", M)
add("a:clamp(-0.3, 0.4), a:clamp(0), a:clamp(nil, 0.2)", {4, 5})
add("a:clamp(b, c), a:clamp(b), a:clamp(nil, c)", {4, 5}, {5}, {4, 1})
add("ty.where(a:gt(0), a, b), a:gt(0):where(2.0, b), ty.where(true, a, b)", M, {3})

-- ---- Reductions, scans and sorting ----

local T = {2, 3, 4}

each("sum mean prod min max var std norm logsumexp", "a:@(), a:@(2), a:@{-1, 1}, a:@(-1, {keepdim = true}), "
  .. "a:@{keepdim = true}, a:@{1, 2, keepdim = true}", T)
each("sum mean prod min max norm logsumexp", "a:@()", {})
each("var std", "a:@(2, {correction = 0})", T)
each("1 3 0.5 -1.5 math.huge -math.huge", "a:norm{p = @}, a:norm(2, {p = @}), a:norm{p = 0} * a", T)
each("cumsum cumprod softmax log_softmax", "a:@(1), a:@(-1), a:@(2), b:@(), c:@()", T, {9}, {})
add("a:sort(), (a:sort(2, {descending = true})), (a:topk(2)), (a:topk(1, 1, {largest = false})), (b:sort())", T, {})

each("cummax cummin", "(a:@(1)), (a:@(-1)), (b:@()), (c:@())", T, {9}, {})
add("a:cov(), a[1]:cov{correction = 0}, a:corrcoef()", {3, 5})
add("a:median(), (a:median(2)), a:quantile(0.3), a:quantile({0, 0.6}, -1, {keepdim = true})", T)
add("a:nansum(2), a:nanmean(), a:masked_fill(a:gt(0.7), 0 / 0):nanmean(3), a:nan_to_num(), a:diff(2), a[1]:trace()", T)

-- ---- Views and copies ----

add("a:view(6, 4), a:reshape{4, -1}, a:flatten(2), a:unsqueeze(2):squeeze(), a:transpose(1, 3), a:permute(2, 3, 1)", T)
add("a:t(), a:t():reshape(6), a:t():flatten(), a:t():contiguous(), a:contiguous(), a:clone(), ty.tensor(a)", M)
add("a:expand(2, 4, 3), a:expand(5, 2, 1, 3):transpose(1, 2), a:expand(2, 4, 3)[{{}, {2, 3}, 2}]", {2, 1, 3})
add("a:narrow(3, 2, 2), a:select(2, -1), a:diagonal(), a:diagonal(1, 2, 3), a:narrow(1, 1, 0)", T)
add("a:unfold(3, 2, 1), a:unfold(3, 2, 2), a:unfold(2, 1, 2), a:unsqueeze(1):expand(2, 2, 3, 4):unfold(4, 3, 1)", T)
add("a:split(3, 3)[2], a:split({1, 2}, 2)[1], table.unpack(a:chunk(2))", T)
add("a:cpu(), a:to(device), a:to('float64'), a:cpu():to{device = device}, b:cpu() * a", M, {})
add("a:diag(1), b:diag(-1), a:diag_embed(), a:unbind(2)[3], a:repeat_interleave(2, 1), ty.meshgrid(b, a[1])", M, {4})
add("return on_gpu and a:cpu():pin():cuda() or a", M)

-- ---- Indexing ----

add("a[2], a[2][-1], a[{{}, {2, 3}, {1, -1, 2}}], a[{1, {}, 2}], a[{}]", T)
add("a[int{2, 2, -2}], a[{{}, int{{1, 3}, {3, 3}}}], a[{int{1, 2}, {2, 3}, int{4, 1}}], a[{2, int(3), 1}]", T)
add("a[a:gt(0)], a[{{}, a[1]:gt(0)}], a:masked_select(a[1]:gt(0)), a[1]:masked_select(a:gt(0))", T)
add("a:index_select(2, int{3, 1, 3}), a:index_select(-1, int(2)), a:gather(2, int{{3, 3}, {-1, 1}})", M)
each("scatter scatter_ scatter_add scatter_add_", "a:clone():@(2, int{{3, 3}, {1, 2}}, b)", M, {3, 4})
add("a:scatter(1, int{{2, 1, 2}}, 0.5)", M)
each("index_copy index_copy_ index_add index_add_", "a:clone():@(2, int{3, 1, 3, 3}, b)", M, {2, 4})
add("a:index_add(1, int{2}, b, {alpha = -3})", M, {1, 3})
each("masked_fill masked_fill_", "a:clone():@(a[1]:gt(0), 2), a:clone():@(a:gt(0), b)", {4, 3}, {})
add("int{1, 3, 3, 4}:bincount(a), int{1, 1, 2, 2}:bincount{weights = a}", {4})

for _, key in ipairs{"2", "{{}, 2}", "{{1, 2}, {1, 3, 2}}", "{2, 3}", "int{2, 2}", "{{}, int{1, 3}}", "a:gt(0)"} do
  add(("local x, y, z = a:clone(), a:clone(), a:zeros_like(); x[%s] = b; y[%s] = 2; z[%s] = b; return x, y, z")
    :format(key, key, key), {3, 3}, {})
end
add("local z = a:clone(); z[1] = b; z[int{2, 2, 1}] = c; z[{{}, 1}] = {1, 2}; return z", M, {1, 1, 3}, {3, 3})
add("a:clone():set_(2, 1, 5), a:clone():fill_(1) * a, a:zeros_like():copy_(b), a:clone():copy_(b:cpu())", M, {3})

-- ---- Writing through views ----

add("local y = a * 2; local row = y[1]; y:add_(b); row:mul_(3); y:t()[2]:sub_(c); return y, row", M, {3}, {2})
add("local z = a:zeros_like(); local row = z[2]; z[{{}, {2, 3}}] = b; return row, z", M, {2})
add("local y = a * 1; y:view(6):relu_(); return y:t() * 2", M)
add("local y = a * 1; y:t():add_(y); y[{{2, 3}}] = y[{{1, 2}}]; y[3]:fill_(0); return y", {3, 3})
add("local z = a:zeros_like(); ty.mul(b, c, {out = z[1]}); b:cumsum(1, {out = z[2]}); return z + a", M, {3}, {3})
add("local y = a * 2; ty.matmul(a, b, {out = y}); b:floor{out = b:clone()}; return y", M, {3, 3})
add("local z = a:zeros_like(); for i = 1, 3 do z[i] = a[i]:sin() + z[i > 1 and i - 1 or 3] end; return z", {3, 2})

-- ---- Arranging ----

add("ty.cat{a, b, a}, ty.cat({a:t(), b:t(), a:t():ones_like()}, -1)", M, {1, 3})
add("ty.stack{a, a * 2}, ty.stack({a, a:ones_like()}, -1)", M)
add("a:tile(2), a:tile{2, 1, 3}, a:tile(3, 2), b:tile(2), a:flip(), a:flip(2), a:flip(1, 2), a:flip{-1}", M, {})
add("a:roll(2), a:roll(1, 2), a:roll({1, -1}, {1, 2})", M)
add("a:pad{1, 2}, a:pad({-1, 1, 2, 0}, {value = 3})", M)
each("reflect replicate circular", "a:pad({2, 1, 1, -1}, {mode = '@'})", T)
each("tril triu tril_ triu_", "a:clone():@(), a:clone():@(1)", T)

-- ---- Products ----

for _, shapes in ipairs{
  {{3}, {3}}, {M, {3}}, {{2}, M}, {M, {3, 4}}, {T, {4}}, {{3}, T}, {T, {4, 2}}, {M, T}, {{5, 1, 2, 3}, T},
} do
  add("a:matmul(b)", table.unpack(shapes))
end
add("a:t():matmul(b:t()), a:t():matmul(a)", {3, 2}, {4, 3})
add("a:dot(b), a:outer(c), ty.blas.dot(a, b), ty.blas.nrm2(a), ty.blas.asum(a), int{1, 2}:outer(a)", {3}, {3}, {2})
add("a:addmm(b, c), a:addmm(b, c, {alpha = 2, beta = -3}), a:addmm(b, c, {beta = 0})", {4}, M, {3, 4})
add("a:clone():addmm_(b, c, {beta = 2})", {2, 4}, M, {3, 4})
add("a:kron(b), a:cross(b[1], -2), a:tensordot(b, {{2, 1}, {2, 1}}), b:tensordot(b, 0)", T, {2, 3, 1})
add("a:matrix_power(5), a:matrix_power(1), (a + 3 * ty.eye(3, {device = device})):matrix_power(-2)", {2, 3, 3})
add("ty.einsum('bij,jk->kb', a, b), ty.einsum('ii', b), ty.einsum('...i,ij,jj->...', a, b, b)", T, {4, 4})
add("ty.blas.axpy_(a:clone(), 2, b), ty.blas.scal_(a:clone(), -3), ty.blas.ger_(a:outer(b), 2, b, a)", {3}, {3})
each("{} {alpha=2,beta=-3}", "ty.blas.gemv_(a[1]:clone(), b, a[2], @), ty.blas.gemm_(a:clone(), a, b, @)", M, {3, 3})
each("{} {alpha=2,beta=-3,upper=true}", "ty.blas.syrk_(a:clone(), b, @)", {2, 2}, M)
each("{} {alpha=2,upper=true} {left=false} {unitriangular=true,upper=true,left=false}",
  "ty.blas.trsm_(a:clone(), regular(b), @)", {3, 3}, {3, 3})

-- ---- Linear algebra ----

local SQUARES = {2, 3, 3}

each("inv det slogdet", "ty.linalg.@(regular(a))", SQUARES)
for _, shape in ipairs{{3}, M, {3, 4}, {2, 3, 1}} do add("ty.linalg.solve(regular(a), b)", SQUARES, shape) end
add("ty.linalg.solve(regular(a), b, {left = false}), ty.linalg.solve(regular(a)[1], b)", SQUARES, {2, 3, 3})
each("{} {upper=true}", "ty.linalg.cholesky(symmetric(regular(a)), @)", SQUARES)
add("local values, vectors = ty.linalg.eigh(symmetric(a)); return values, vectors ^ 2", SQUARES)
add("(ty.linalg.eigh(symmetric(a), {UPLO = 'U'})), select(2, ty.linalg.eigh(symmetric(a))) ^ 2", {3, 3})
for _, shape in ipairs{SQUARES, {4, 2}, {2, 2, 4}} do
  add("(ty.linalg.qr(a)), select(2, ty.linalg.qr(a)), ty.linalg.qr(a)", shape)
  add("local u, s, vh = ty.linalg.svd(a, {full_matrices = false}); return u ^ 2, s, vh ^ 2, u:matmul(vh)", shape)
  add("(select(2, ty.linalg.svd(a))), ty.linalg.pinv(a)", shape)
end
for _, shapes in ipairs{{{4, 2}, {4}}, {{2, 4, 2}, {2, 4, 3}}, {{2, 4}, M}} do
  add("local x, residuals = ty.linalg.lstsq(a, b); return x, residuals", table.unpack(shapes))
end

-- ---- Layers ----

for _, shape in ipairs{{4}, {3, 4}, T} do add("ty.nn.linear(a, b, c), ty.nn.linear(a, b)", shape, {2, 4}, {2}) end
add("ty.nn.embedding(int{{1, 3}, {3, 3}}, a), ty.nn.embedding(int(2), a)", {4, 2})
add("ty.nn.layer_norm(a), ty.nn.layer_norm(a, b, c), ty.nn.layer_norm(a, nil, c, {eps = 0.1})", T, {3, 4}, {3, 4})
add("ty.nn.rms_norm(a), ty.nn.rms_norm(a, b, {eps = 0.1}), ty.nn.rms_norm(a, c)", T, {4}, {3, 4})

local IMAGES = {2, 4, 5, 6}

add("ty.nn.conv2d(a, b, c), ty.nn.conv2d(a[1], b, {padding = 1}), ty.nn.conv2d(a:ones_like(), b, c, {stride = 2})",
  IMAGES, {3, 4, 3, 3}, {3})
add("ty.nn.conv2d(a, b, {stride = {2, 1}, padding = {1, 2}, dilation = {1, 2}, groups = 2})", IMAGES, {4, 2, 2, 3})
each("max_pool2d avg_pool2d", "ty.nn.@(a, 2), ty.nn.@(a[1], {3, 2}, {stride = 2, padding = 1, ceil_mode = true})",
  IMAGES)
add("ty.nn.max_pool2d(a, 2, {stride = 1, dilation = 2})", IMAGES)
add("ty.nn.avg_pool2d(a, 3, {stride = 1, padding = 1, count_include_pad = false})", IMAGES)
add("ty.nn.dropout(a, 0.3, {generator = ty.generator(1)}), ty.nn.dropout(a, {training = false})", T)
for _, shape in ipairs{{5, 4}, IMAGES} do
  add("ty.nn.batch_norm(a, b:zeros_like(), b:ones_like(), b, c, {training = true}), "
    .. "ty.nn.batch_norm(a, {training = true, eps = 0.5})", shape, {4}, {4})
  add("ty.nn.batch_norm(a, b:full_like(0.3), b:full_like(2), b, c)", shape, {4}, {4})
end
each("mean sum none", "ty.nn.cross_entropy(a, int{3, -100, 1}, {reduction = '@'}), ty.nn.cross_entropy(a[1], int(2)), "
  .. "ty.nn.cross_entropy(b, int{{1, 2, 3, 3}, {2, 2, 1, 3}}, {reduction = '@', ignore_index = 2, "
  .. "label_smoothing = 0.2, weight = int{1, 2, 4}:to('float64')})", {3, 4}, T)
each("mean sum none", "ty.nn.mse_loss(a, b, {reduction = '@'})", M, M)
add("ty.nn.attention(a, b, c), ty.nn.attention(a, b, c, {causal = true, scale = 2})", {2, 3, 4}, {5, 4}, {2, 5, 2})
add("ty.nn.attention(a, b, c, {causal = true}), ty.nn.attention(a, b, c, {mask = d})", {2, 4, 3}, M, M, {4, 2})
add("ty.nn.attention(a, b, b, {mask = int{{1, 0}, {0, 0}, {1, 1}}:to('bool')})", {2, 3, 3}, M)

return cases
