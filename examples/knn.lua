-- Gives each test image of Fashion-MNIST the label of the nearest training image.
local ty = require "tycho"

local USAGE = "usage: lua5.4 knn.lua [--device cpu|cuda] [folder]"
local BATCH = 1000

local function parse(arguments)
  local device, folder
  while #arguments > 0 do
    local argument = table.remove(arguments, 1)
    if argument == "--device" then
      device = assert(table.remove(arguments, 1), "--device needs a value\n" .. USAGE)
    elseif argument == "--help" then
      print(USAGE)
      os.exit()
    else
      assert(not folder and not argument:find("^%-"), ("unexpected argument '%s'\n%s"):format(argument, USAGE))
      folder = argument
    end
  end
  return device or ty.cuda.is_available() and "cuda" or "cpu", folder or "/usr/share/datasets/fashion-mnist"
end

local function load_idx(path, device)
  local plain <close> = io.open(path)
  return (ty.load(plain and path or path .. ".gz", {device = device}))
end

-- Returns the images, one to a row, and their labels.
local function load_set(prefix, device)
  local images = load_idx(prefix .. "-images-idx3-ubyte", device)
  local labels = load_idx(prefix .. "-labels-idx1-ubyte", device)
  assert(#images > 0 and #images == #labels, ("%s has %d images and %d labels"):format(prefix, #images, #labels))
  return images:flatten(2):to("float32"):div_(255), labels
end

local function main()
  local device, folder = parse(arg)
  local train, train_labels = load_set(folder .. "/train", device)
  local test, test_labels = load_set(folder .. "/t10k", device)
  print(("%d test images against %d training images, on %s"):format(#test, #train, train:device()))

  -- |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, and the first term is the same for every x.
  local started, right = ty.clock(), 0
  local norms = (train * train):sum(2)
  for first = 1, #test, BATCH do
    local last = math.min(first + BATCH - 1, #test)
    local batch = {{first, last}}
    local nearest = ty.addmm(norms, test[batch], train:t(), {alpha = -2}):argmin(2)
    right = right + train_labels[nearest]:eq(test_labels[batch]):sum():item()
    io.stderr:write(("\r%d of %d searched"):format(last, #test), last == #test and "\n" or "")
  end
  print(("accuracy: %d of %d (%.2f%%)"):format(right, #test, 100 * right / #test))
  print(("time: %.3f s"):format(ty.clock() - started))
end

local succeeded, message = pcall(main)
if not succeeded then
  io.stderr:write("knn: ", (message:gsub("^.-%.lua:%d+: ", "")), "\n")
  os.exit(1)
end
