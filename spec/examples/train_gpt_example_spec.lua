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

-- Has a failure print its message and its status, and succeed.
local FAILING = [[
  local exit = os.exit
  io.stderr = io.stdout
  function os.exit(status) print("status " .. status) exit(true) end
]]

describe("examples/train_gpt.lua", function()
  local folder = files.folder()

  before_each(function() folder:write("text", ("one two \27\255\0 "):rep(20)) end)

  local function train(prelude, text, checkpoint, further)
    local line = "--device cpu --layers 1 --heads 2 --width 16 --context 8 --batch 8 --lr 0.02 --sample 30 %s"
    local words = {folder:path(text), "--checkpoint", folder:path(checkpoint .. ".safetensors")}
    for word in line:format(further or ""):gmatch("%S+") do words[#words + 1] = word end
    return process.run(("%s arg = {[0] = 'examples/train_gpt.lua', '%s'} dofile(arg[0])"):format(
      prelude, table.concat(words, "', '")))
  end

  it("learns any bytes, and prints only text", function()
    local output = train("", "text", "learnt", "--steps 150 --dtype bfloat16 --prompt one")
    expect.contains(output, "step 150 of 150", "one two ??? one")
    assert.is_true(tonumber(output:match("held out ([%d.]+)")) < 0.3)
  end)

  it("resumes as if it had never stopped", function()
    train("", "text", "whole", "--steps 7")
    train(INTERRUPTION, "text", "resumed", "--steps 7 --every 3")
    expect.contains(train("", "text", "resumed", "--steps 7 --every 3 --resume"), "resuming after step 3", "7 of 7")
    local resumed = ty.load(folder:path("resumed.safetensors"))
    for name, tensor in pairs(ty.load(folder:path("whole.safetensors"))) do
      assert.is_true(tensor:equal(resumed[name]), name)
    end
  end)

  it("says what is wrong, and overwrites no checkpoint", function()
    local function refuses(text, further, ...)
      expect.contains(train(FAILING, text, "kept", further), "train_gpt: ", "status 1", ...)
    end
    folder:write("short", ("x"):rep(17))
    folder:write("shortest", ("x"):rep(18))
    refuses("missing", "", "missing: No such file")
    refuses(".", "", "Is a directory")
    refuses("short", "", "has 17 bytes", "at least 18")
    refuses("text", "--heads 3", "a multiple of --heads")
    refuses("text", "--lr fast", "--lr must be")
    refuses("text", "--lr 1e38 --every 1 --steps 3 --warmup 0", "no longer finite")
    expect.contains(train(FAILING, "text", "nowhere/kept"), "No such file")
    refuses("text", "--resume", "kept.safetensors")
    expect.contains(train("", "shortest", "kept", "--steps 1"), "step 1 of 1")
    refuses("text", "", "exists", "--resume")
    refuses("text", "--resume --heads 4", "was trained with", "--heads 2")
  end)
end)
