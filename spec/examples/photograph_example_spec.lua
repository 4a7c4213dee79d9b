local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local process = require "spec.support.process"

describe("examples/photograph.lua", function()
  local folder = files.folder()

  it("softens an edge, and keeps the colours and the proportions", function()
    local picture, source, target = ty.zeros(3, 40, 80, {dtype = "uint8"}), folder:path("a.png"), folder:path("b.png")
    picture[{1, {}, {41, 80}}] = 200
    ty.save(source, picture)
    local printed = process.run(("arg = {%q, %q, '40', '4'}; dofile 'examples/photograph.lua'"):format(source, target))
    expect.contains(printed, "40 x 20, from 80 x 40")
    local small = ty.load(target)
    -- The Gaussian's integral, a quarter of a sigma and five quarters from the edge.
    expect.values(small[1][10][ty.tensor{1, 18, 20, 21, 23, 40}], {0, 21, 80, 120, 179, 200})
    assert.are.equal(0, small[{{2, 3}}]:max():item())
  end)
end)
