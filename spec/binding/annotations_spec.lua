-- lua/tycho/meta must describe every public name, and no other: ty.help and docs/reference are made from it.
local ty = require "tycho"
local core = require "tycho.core"
local declarations = require "tycho.help.declarations"

local function add_functions(public, prefix, functions)
  for name, value in pairs(functions) do
    if not name:find("^_") then
      public[prefix .. name] = true
      if type(value) == "table" and prefix:find("^ty%.") then add_functions(public, prefix .. name .. ".", value) end
    end
  end
end

local function public_names()
  local public = {}
  add_functions(public, "ty.", ty)
  for noun, methods in pairs(core.methods) do
    add_functions(public, noun == "tensor" and "ty." or noun .. ":", methods)
  end
  add_functions(public, "progress:", getmetatable(ty.progress(0)))
  add_functions(public, "profile:", getmetatable((ty.profile(ty.clock))))
  add_functions(public, "optimizer:", getmetatable(ty.optim.sgd(ty.ones(1))).__index)
  add_functions(public, "lbfgs:", require("tycho.optim.lbfgs").methods)
  add_functions(public, "loss_scaler:", require("tycho.optim.scaler").methods)
  add_functions(public, "module:", require("tycho.nn.modules").methods)
  add_functions(public, "tokenizer:", require("tycho.text.tokenizer").methods)
  add_functions(public, "quantized:", require("tycho.quantized").methods)
  return public
end

describe("the annotations", function()
  local declared, public = declarations.read(core.internal.sources()), public_names()

  it("have an entry for every public name", function()
    local missing = public_names()
    for _, entry in ipairs(declared.entries) do missing[entry.name] = nil end
    assert.are.same({}, missing)
  end)

  it("have no name twice, as an operation would that hides a function written in Lua", function()
    local seen, has_two_meanings = {}, {["ty.shape"] = true, ["ty.cuda"] = true}
    for _, entry in ipairs(declared.entries) do
      assert(has_two_meanings[entry.name] or not seen[entry.name], entry.name)
      seen[entry.name] = true
    end
  end)

  it("declare no other function, and no other method of the binding's objects", function()
    for _, entry in ipairs(declared.entries) do
      local is_listed = entry.class.prefix or core.methods[entry.name:match("^[^:]*")]
      if is_listed then assert.is_true(public[entry.name], entry.name) end
    end
  end)

  it("call operations those that are a tensor's methods too", function()
    local operations = {}
    for _, entry in ipairs(declared.entries) do
      if entry.is_operation then operations[entry.key] = true end
    end
    for name in pairs(core.methods.tensor) do assert.is_true(operations[name], name) end
    for name in pairs(operations) do assert.is_function(core.methods.tensor[name], name) end
  end)

  it("describe each in sentences", function()
    for _, entry in ipairs(declared.entries) do
      assert.matches("^%u.*%.$", table.concat(entry.about, " "), entry.name)
    end
  end)
end)
