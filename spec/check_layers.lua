-- Fails if a file in src includes a header of a higher layer, or an object uses a symbol that a higher layer defines.
--
--   lua5.4 spec/check_layers.lua BUILD 'LOWEST ... HIGHEST' OBJECT...
local build, objects = arg[1], table.concat(arg, " ", 3)
local height, count = {}, 0
for layer in arg[2]:gmatch("%S+") do
  count = count + 1
  height[layer] = count
end

local problems = {}

local function each_line_of(command, visit)
  local output = assert(io.popen(command))
  for line in output:lines() do visit(line) end
  assert(output:close())
end

local function check(user, layer, used, used_layer)
  if height[used_layer] and height[used_layer] > height[layer] then
    problems[#problems + 1] = ("%s uses %s, but %s is above %s"):format(user, used, used_layer, layer)
  end
end

-- A generated header belongs to no layer, so what it includes counts against the file that includes it.
local function check_includes(user, layer, path)
  for line in io.lines(path) do
    local header, folder = line:match('^%s*#%s*include%s*"(([^/"]+)/[^"]+)"')
    if folder == "generated" then
      local file <close> = io.open(build .. "/" .. header) -- a build without CUDA lacks some
      if file then check_includes(user, layer, build .. "/" .. header) end
    elseif folder == ".." then
      problems[#problems + 1] = ("%s must name %s from src"):format(user, header)
    elseif folder then
      check(user, layer, header, folder)
    end
  end
end

each_line_of("find src -name '*.[ch]' -o -name '*.cu'", function(path)
  local layer = path:match("^src/([^/]+)/")
  if height[layer] then return check_includes(path, layer, path) end
  problems[#problems + 1] = path .. " is in no layer: see LAYERS in the Makefile"
end)

local function each_symbol(option, visit)
  each_line_of(("nm --print-file-name --portability --extern-only %s %s"):format(option, objects), function(line)
    local object, symbol = line:match("^(.-): (%S+)")
    visit(object, object:sub(#build + 1):match("^/obj/([^/]+)/"), symbol)
  end)
end

local homes = {}
each_symbol("--defined-only", function(_, layer, symbol) homes[symbol] = layer end)
each_symbol("--undefined-only", function(object, layer, symbol) check(object, layer, symbol, homes[symbol]) end)

table.sort(problems)
for _, problem in ipairs(problems) do io.stderr:write(problem, "\n") end
os.exit(#problems == 0)
