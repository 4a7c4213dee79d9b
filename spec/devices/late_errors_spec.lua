local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local WAITS = {
  {"item", function(result) result:sum():item() end},
  {"totable", function(result) result:totable() end},
  {"cpu", function(result) result:cpu() end},
  {"synchronize", function() ty.cuda.synchronize() end},
  {"a stream's synchronize", function() ty.cuda.context().stream:synchronize() end},
}

devices.gpu("an error inside a kernel", function(_, tensor)
  local faults = {
    {"index_select", function() return (tensor{1, 2}:index_select(1, tensor{1, 1 << 40})) end},
    {"floor_divide", function() return tensor{1, 2} // tensor{1, 0} end},
  }

  for _, fault in ipairs(faults) do
    local name, cause = table.unpack(fault)
    for _, wait in ipairs(WAITS) do
      it(("of %s is raised once, by %s at the latest"):format(name, wait[1]), function()
        expect.error(function() wait[2](cause()) end, name)
        ty.cuda.synchronize()
        expect.tensor(tensor{6, 8} // tensor{3, 2}, {2, 4})
      end)
    end

    it("of " .. name .. " is raised from another stream too", function()
      expect.error(function()
        do
          local _ <close> = ty.cuda.use(ty.cuda.stream())
          cause()
        end
        ty.cuda.synchronize()
      end, name)
    end)
  end

  it("names the operation that failed, not a later one", function()
    expect.error(function() (tensor{1, 2} % tensor{1, 0}):index_select(1, tensor{1}):totable() end, "remainder")
  end)

  it("writes nothing outside the target", function()
    local storage = tensor{1, 2, 3, 4}
    expect.error(function() storage[{{2, 3}}][tensor{0, 3}] = 9; ty.cuda.synchronize() end)
    assert.are.same({1, 4}, {storage[1], storage[4]})
  end)
end)
