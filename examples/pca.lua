-- Finds the directions in which the training images of Fashion-MNIST vary most, and draws them.
local ty = require "tycho"
local fashion = dofile((arg[0]:gsub("[^/]*$", "fashion.lua", 1)))

local COMPONENTS, ACROSS = 16, 8

fashion.run("pca", function(options)
  local images = fashion.load("train", options)
  print(("%d images of %d pixels, on %s"):format(#images, images:size(2), images:device()))

  local started = ty.clock()
  local centred = images:sub_(images:mean(1))
  local variances, directions = ty.linalg.eigh(centred:t():matmul(centred) / (#images - 1))
  local largest, positions = variances:topk(COMPONENTS)
  local shares, so_far = (largest / variances:sum()):totable(), 0
  print("component  variance  explained  so far")
  for i, variance in ipairs(largest:totable()) do
    so_far = so_far + shares[i]
    print(("%9d  %8.4f  %8.3f%%  %5.2f%%"):format(i, variance, 100 * shares[i], 100 * so_far))
  end
  print(("time: %.3f s"):format(ty.clock() - started))

  -- A direction's sign is arbitrary, so each is scaled to make its strongest pixel white. Grey is 0.
  local components = directions:t()[positions]
  local strongest = components:gather(2, components:abs():argmax(2, {keepdim = true}))
  fashion.draw(options.picture, (components / strongest + 1) / 2, ACROSS)
end, {{"picture", "file.pgm", default = "pca.pgm"}})
