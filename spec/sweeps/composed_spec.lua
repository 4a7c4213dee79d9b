local ty = require "tycho"
local devices = require "spec.support.devices"

devices.each("operations that are put together from others", function(device, tensor)
  local function all_of(x)
    return x:median(), x:quantile(0.3), x:searchsorted(x), x:isin(x), x:diff(2), x:diag(), x:nanmean(), x:kron(x),
      x:tensordot(x, 1), x:cov(), x:cummax()
  end

  it("compile", function()
    local compiled = ty.compile(all_of)
    for _, x in ipairs{tensor{1.0, 2, 3, 5}, tensor{0.0, 2, 7, 7}} do
      local got = {compiled(x)}
      for i, want in ipairs{all_of(x)} do ty.assert_close(got[i], want) end
    end
  end)

  it("leave no temporaries behind", function()
    local x = tensor{1.0, 2, 3, 5}
    collectgarbage()
    local before = ty.allocator(device):stats().in_use
    for _, result in ipairs{all_of(x)} do result:free() end
    assert.equal(before, ty.allocator(device):stats().in_use)
  end)
end)
