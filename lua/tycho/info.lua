-- What this Tycho runs on, as a table that prints as a few lines.
local core = require "tycho.core"

local GIB = 1 << 30

local function describe(info)
  local lines = {
    "Tycho " .. info.version,
    ("CPU:  %s, %d thread%s"):format(info.isa, info.threads, info.threads == 1 and "" or "s"),
    "BLAS: " .. (info.blas and ("%s, kernel %s"):format(info.blas, info.blas_kernel) or info.no_blas_reason),
  }
  for i, gpu in ipairs(info.gpus) do
    lines[#lines + 1] = ("GPU:  cuda:%d, %s, %.1f GiB, compute capability %d.%d"):format(
      i - 1, gpu.name, gpu.total_memory / GIB, gpu.major, gpu.minor)
  end
  if info.no_gpu_reason then lines[#lines + 1] = "GPU:  " .. info.no_gpu_reason end
  return table.concat(lines, "\n")
end

local function gather()
  local info = {version = core.version, gpus = {}}
  info.isa, info.threads = core.internal.cpu_info()

  local has_blas, version_or_reason, kernel = pcall(core.internal.blas_info)
  info[has_blas and "blas" or "no_blas_reason"], info.blas_kernel = version_or_reason, kernel

  info.no_gpu_reason = select(2, core.cuda.is_available())
  for i = 1, core.cuda.device_count() do info.gpus[i] = core.cuda.properties(i - 1) end
  return setmetatable(info, {__tostring = describe})
end

return {info = gather}
