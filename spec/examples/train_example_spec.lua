local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local process = require "spec.support.process"

-- Ends the process at the first checkpoint, as if it had been interrupted.
local INTERRUPTION = [[
  local ty = require "tycho"
  local save = ty.save
  function ty.save(...) save(...) os.exit(true) end
]]

describe("examples/train.lua", function()
  local folder = files.folder()

  -- Two images, bright at the top and at the bottom.
  before_each(function()
    local bright, dark = ("\255"):rep(392), ("\0"):rep(392)
    local images = string.pack(">I4I4I4I4", 0x803, 2, 28, 28) .. bright .. dark .. dark .. bright
    for _, set in ipairs{"train", "t10k"} do
      folder:write(set .. "-images-idx3-ubyte", images)
      folder:write(set .. "-labels-idx1-ubyte", string.pack(">I4I4BB", 0x801, 2, 0, 9))
    end
  end)

  local function train(prelude, checkpoint, ...)
    local words = {"--device", "cpu", "--epochs", "3", "--checkpoint", folder:path(checkpoint), folder.root, ...}
    return process.run(("%s arg = {[0] = 'examples/train.lua', '%s'} dofile(arg[0])"):format(
      prelude, table.concat(words, "', '")))
  end

  it("learns", function()
    expect.contains(train("", "mlp.safetensors"), "epoch 3 of 3", "accuracy: 2 of 2")
  end)

  it("resumes as if it had never stopped", function()
    train("", "whole.safetensors", "--model", "cnn")
    train(INTERRUPTION, "resumed.safetensors", "--model", "cnn")
    expect.contains(train("", "resumed.safetensors", "--model", "cnn", "--resume"), "resuming after epoch 1")
    local resumed = ty.load(folder:path("resumed.safetensors"))
    for name, tensor in pairs(ty.load(folder:path("whole.safetensors"))) do
      assert.is_true(tensor:equal(resumed[name]), name)
    end
  end)
end)
