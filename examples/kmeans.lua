-- Groups the training images of Fashion-MNIST by Lloyd's k-means, starting from the first ones, and draws the centres.
local ty = require "tycho"
local fashion = dofile((arg[0]:gsub("[^/]*$", "fashion.lua", 1)))

local CLUSTERS, ACROSS, MOST_ROUNDS = 10, 5, 200

-- |x - c|^2 = |x|^2 + |c|^2 - 2 x.c, and the first term is the same for every c.
local function nearest(images, centres)
  return ty.addmm((centres * centres):sum(2), images, centres:t(), {alpha = -2}):argmin(2)
end

-- A centre that has no images stays where it is.
local function move(centres, images, members)
  local sizes = members:bincount{minlength = #centres}:unsqueeze(2)
  return ty.where(sizes:gt(0), ty.zeros_like(centres):index_add_(1, members, images) / sizes, centres)
end

fashion.run("kmeans", function(options)
  local images = fashion.load("train", options)
  print(("%d images into %d clusters, on %s"):format(#images, CLUSTERS, images:device()))

  local started, rounds = ty.clock(), 0
  local centres = images[{{1, CLUSTERS}}]
  local members = nearest(images, centres)
  local bar <close> = ty.progress(MOST_ROUNDS, {label = "rounds"})
  repeat
    local before = members
    centres = move(centres, images, members)
    members, rounds = nearest(images, centres), rounds + 1
    local moved = members:ne(before):sum():item()
    bar:step(("%d moved"):format(moved))
  until moved == 0 or rounds == MOST_ROUNDS
  bar:close()

  print(("rounds: %d"):format(rounds))
  print("sizes: " .. table.concat(members:bincount{minlength = CLUSTERS}:totable(), " "))
  print(("mean squared distance: %.4f"):format(centres[members]:sub_(images):pow_(2):sum(2):mean():item()))
  print(("time: %.3f s"):format(ty.clock() - started))
  fashion.draw(options.picture, centres, ACROSS)
end, {{"picture", "file.pgm", default = "kmeans.pgm"}})
