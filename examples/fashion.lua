-- What the examples share: their command line, Fashion-MNIST, and pictures.
local ty = require "tycho"

local fashion = {}

local SIDE = 28

local function usage_of(name, flags)
  local words = {}
  for i, flag in ipairs(flags) do words[i] = ("[--%s]"):format(table.concat(flag, " ")) end
  return ("usage: lua5.4 %s.lua %s [folder]"):format(name, table.concat(words, " "))
end

local function parse(name, flags, arguments)
  local options, flag_of, usage = {}, {}, usage_of(name, flags)
  for _, flag in ipairs(flags) do options[flag[1]], flag_of["--" .. flag[1]] = flag.default, flag end
  while #arguments > 0 do
    local argument = table.remove(arguments, 1)
    local flag = flag_of[argument]
    if flag then
      options[flag[1]] = not flag[2] or assert(table.remove(arguments, 1), argument .. " needs a value\n" .. usage)
    elseif argument == "--help" then
      print(usage)
      os.exit()
    else
      assert(not options.folder and not argument:find("^%-"), ("unexpected argument '%s'\n%s"):format(argument, usage))
      options.folder = argument
    end
  end
  options.device = options.device or ty.cuda.is_available() and "cuda" or "cpu"
  options.folder = options.folder or "/usr/share/datasets/fashion-mnist"
  return options
end

-- Calls `main` with the options: `device`, `folder`, and one for each of `flags`. A flag is a list of its name and, if
-- it takes a value, a word for that, and may have a `default`.
function fashion.run(name, main, flags)
  flags = {{"device", "cpu|cuda"}, table.unpack(flags or {})}
  local succeeded, message = pcall(function() main(parse(name, flags, arg)) end)
  if succeeded then return end
  io.stderr:write(name, ": ", (message:gsub("^.-%.lua:%d+: ", "")), "\n")
  os.exit(1)
end

local function load_idx(path, device)
  local plain <close> = io.open(path)
  return (ty.load(plain and path or path .. ".gz", {device = device}))
end

-- Returns the images of "train" or "t10k", one to a row, and their labels.
function fashion.load(set, options)
  local prefix = options.folder .. "/" .. set
  local images = load_idx(prefix .. "-images-idx3-ubyte", options.device)
  local labels = load_idx(prefix .. "-labels-idx1-ubyte", options.device)
  assert(#images > 0 and #images == #labels, ("%s has %d images and %d labels"):format(prefix, #images, #labels))
  return images:flatten(2):to("float32"):div_(255), labels
end

-- Writes the images, one to a row and from 0 (black) to 1, as a PGM with `across` of them side by side.
function fashion.draw(path, images, across)
  local grid = images:reshape(-1, across, SIDE, SIDE):transpose(2, 3):reshape(-1, across * SIDE)
  local pixels = (grid * 255):round():to("uint8")
  local file = assert(io.open(path, "wb"))
  assert(file:write(("P5\n%d %d\n255\n"):format(grid:size(2), grid:size(1)), pixels:tobytes()))
  assert(file:close())
  print("picture: " .. path)
end

return fashion
