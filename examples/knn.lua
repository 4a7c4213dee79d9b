-- Gives each test image of Fashion-MNIST the label of the nearest training image.
local ty = require "tycho"
local fashion = dofile((arg[0]:gsub("[^/]*$", "fashion.lua", 1)))

local BATCH = 1000

fashion.run("knn", function(options)
  local train, train_labels = fashion.load("train", options)
  local test, test_labels = fashion.load("t10k", options)
  print(("%d test images against %d training images, on %s"):format(#test, #train, train:device()))

  -- |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, and the first term is the same for every x.
  local started, right = ty.clock(), 0
  local norms = (train * train):sum(2)
  local bar <close> = ty.progress(math.ceil(#test / BATCH), {label = "searching"})
  for first = 1, #test, BATCH do
    local last = math.min(first + BATCH - 1, #test)
    local batch = {{first, last}}
    local nearest = ty.addmm(norms, test[batch], train:t(), {alpha = -2}):argmin(2)
    right = right + train_labels[nearest]:eq(test_labels[batch]):sum():item()
    bar:step(("%d of %d right"):format(right, last))
  end
  print(("accuracy: %d of %d (%.2f%%)"):format(right, #test, 100 * right / #test))
  print(("time: %.3f s"):format(ty.clock() - started))
end)
