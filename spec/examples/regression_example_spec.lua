local files = require "spec.support.files"
local process = require "spec.support.process"

describe("examples/regression.lua", function()
  local folder = files.folder()

  it("finds the coefficients, leaving out text and rows with gaps", function()
    local path = folder:write("a.csv",
      "Flats\n\ntown;area;rooms;price\nA;10,5;1;29\nB;20;3;54\nC;;2;1\nD;31;2;73\nE;8;4;33\n")
    local printed = process.run(("arg = {%q, 'price'}; dofile 'examples/regression.lua'"):format(path))
    assert.are.equal("(intercept) 5\narea 2\nrooms 3\nR² = 1, on 4 of 5 rows\n", (printed:gsub(" +", " ")))
  end)
end)
