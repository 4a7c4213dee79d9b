-- Gives revoked tensors to every function, in each place among sound arguments. None may crash or succeed.
-- luacheck: read globals ty

local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do set[word] = true end
  return set
end

local NEED_NO_ELEMENTS = set_of [[shape strides size dim numel element_size nbytes byte_offset dtype device location
  is_cpu is_cuda is_pinned is_contiguous is_complex is_tensor keep zeros_like ones_like empty_like full_like]]
local LEFT_OUT = set_of "free bench help progress"

local function try_each_place(name, f, revoked, sound)
  for _, arguments in ipairs{
    {revoked}, {revoked, 1}, {revoked, sound}, {sound, revoked}, {revoked, 1, 1}, {sound, 1, revoked},
    {revoked, sound, sound}, {sound, revoked, sound}, {sound, sound, revoked}, {revoked, 1, sound, sound},
    {sound, 1, revoked, sound}, {sound, 1, sound, revoked}, {{sound, revoked}, 1},
  } do
    local a, b, c, d = arguments[1], arguments[2], arguments[3], arguments[4]
    local succeeded
    if d then succeeded = pcall(f, a, b, c, d)
    elseif c then succeeded = pcall(f, a, b, c)
    elseif b then succeeded = pcall(f, a, b)
    else succeeded = pcall(f, a) end
    assert(not succeeded or NEED_NO_ELEMENTS[name], name .. " takes a revoked tensor")
  end
end

return function(...)
  for _, revoked in ipairs{...} do
    for _, group in ipairs{ty, ty.blas, ty.fft, ty.linalg, ty.nn} do
      for name, f in pairs(group) do
        if type(f) == "function" and not LEFT_OUT[name] then try_each_place(name, f, revoked, ty.ones_like(revoked)) end
      end
    end
  end
end
