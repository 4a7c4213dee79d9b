-- Finds the kernels in the .cu files, and prints a header with their names, or one with their texts.
--
--   lua5.4 src/cuda/generate.lua names|texts FILE...
--
-- A kernel is a line that starts with KERNEL(name, or with a macro whose name ends so. NVRTC is given one text with no
-- includes, so that the cache can be keyed by all that it compiles. The files that a kernel includes are therefore put
-- before it, each once.
local mode, paths = arg[1], table.move(arg, 2, #arg, 1, {})

-- source.c starts every kernel with this file and those that it includes.
local COMMON = "cuda/kernels/common.cu"

local SIDES = {["#ifdef __CUDACC_RTC__"] = "gpu", ["#ifndef __CUDACC_RTC__"] = "host"}

local function fail(message, ...)
  io.stderr:write(message:format(...), "\n")
  os.exit(1)
end

local files, all_files = {}, {}

-- An include that only the host sees is not followed. A header is cut off at its first `static` function or assertion,
-- which leaves a kernel the struct of a plan.
local function read(path)
  if files[path] then return files[path] end
  local file = {path = path, variable = path:gsub("%W", "_"), lines = {}, includes = {}, kernels = {}}
  files[path], all_files[#all_files + 1] = file, file
  local branches = {}
  local input <close> = io.open("src/" .. path) or fail("a kernel includes %s, which is not in src", path)
  for line in input:lines() do
    if path:find("%.h$") and #branches == 0 and (line:find("^static ") or line:find("^_Static_assert")) then break end
    if line:find("^#if") then
      branches[#branches + 1] = SIDES[line] or ""
    elseif line:find("^#else") then
      branches[#branches] = ({host = "gpu", gpu = "host"})[branches[#branches]] or ""
    elseif line:find("^#endif") then
      branches[#branches] = nil
    end
    local included = line:match('^#include "(.-)"')
    if included and not table.concat(branches):find("host") then table.insert(file.includes, included) end
    file.kernels[#file.kernels + 1] = line:match("^[%u_]*KERNEL%(([%w_]+),")
    file.lines[#file.lines + 1] = (included or line == "#pragma once") and "" or line
  end
  return file
end

-- Appends the variables of the file's includes and then its own, but for those already seen.
local function gather(path, seen, variables)
  if seen[path] then return variables end
  seen[path] = true
  for _, included in ipairs(read(path).includes) do gather(included, seen, variables) end
  variables[#variables + 1] = read(path).variable
  return variables
end

local in_common = {}
gather(COMMON, in_common, {})
read("base/formulas/types.h")

local kernels, homes = {}, {}
for _, full_path in ipairs(paths) do
  local path = full_path:match("^src/(.*)")
  for _, name in ipairs(read(path).kernels) do
    if not homes[name] then
      homes[name] = path
      kernels[#kernels + 1] = {name = name, texts = gather(path, setmetatable({}, {__index = in_common}), {})}
    elseif homes[name] ~= path then
      fail("both %s and %s define the kernel %s", homes[name], path, name)
    end
  end
end

local function print_names()
  io.write("#define GPU_KERNELS(X)")
  for _, kernel in ipairs(kernels) do io.write((" X(%s)"):format(kernel.name)) end
  io.write("\n")
end

-- `#line` makes the compiler's messages name the file. A `?` is escaped, as two could start a trigraph.
local function print_texts()
  for _, file in ipairs(all_files) do
    io.write(('static const char %s[] = "#line 1 \\"%s\\"\\n"'):format(file.variable, file.path))
    for _, line in ipairs(file.lines) do io.write('\n"', line:gsub('[\\"?]', "\\%0"), '\\n"') end
    io.write(";\n\n")
  end
  for _, kernel in ipairs(kernels) do
    local texts = table.concat(kernel.texts, ", ")
    io.write(("static const char *const files_of_%s[] = {%s, 0};\n"):format(kernel.name, texts))
  end
end

io.write("/* Written by src/cuda/generate.lua. */\n#pragma once\n\n")
if mode == "names" then print_names() else print_texts() end
