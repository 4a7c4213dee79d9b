-- ty.hub.fetch when the server, the disk or the process fails.
local expect = require "spec.support.expect"
local support = require "spec.support.hub"

local FETCH = "try(ty.hub.fetch, 'acme/model', 'model.bin')"

describe("a download", function()
  local hub = support.new()

  local function expect_weights(want)
    assert.is_true(hub:fetched("model.bin") == (want or support.WEIGHTS))
  end

  local function expect_failure(blobs, ...)
    expect.contains(hub:fetch("model.bin"), ...)
    assert.are.equal(blobs, hub:blobs())
    expect.contains(hub:fetch("model.bin", "HF_HUB_OFFLINE=1"), "not in the cache")
  end

  -- Gives a client that has 400,000 bytes, and waits for more.
  local function start_stalled(source, how)
    hub:serve(("response.%s = is_body and not request.range and 400000 or nil"):format(how or "stall"))
    local client, id = hub:start(source, "HF_HUB_DOWNLOAD_TIMEOUT=100")
    support.wait_until(function() return hub:blobs() == "400000 partial" end)
    return client, id
  end

  it("resumes for as long as it makes progress", function()
    hub:serve("response.cut = is_body and 250000 or nil")
    expect_weights()
    assert.are.same({"-", "bytes=250000-", "bytes=500000-", "bytes=750000-", "bytes=1000000-", "bytes=1250000-"},
      hub:ranges())
  end)

  it("starts again if the server ignores the range", function()
    hub:serve[[if response.whole then return {status = 200, body = response.whole} end
      response.cut = is_body and 1000 or nil]]
    expect_weights()
    assert.are.same({"-", "bytes=1000-"}, hub:ranges())
  end)

  it("starts again if the server refuses the range", function()
    hub:serve[[if request.range then return {status = 416} end
      response.cut = is_body and request.number <= 3 and 1000 or nil]]
    expect_weights()
    assert.are.same({"-", "-"}, hub:ranges())
  end)

  it("gives up on a server that never gets further", function()
    hub:serve("return is_body and {status = 200, body = response.whole or response.body, cut = 1000}")
    expect_failure("1000 partial", "cannot get model.bin from the repository 'acme/model'", "the connection to")
    assert.are.equal(4, #hub:ranges())
  end)

  it("refuses a range that would leave a gap", function()
    hub:serve[[if response.whole then headers["Content-Range"] = "bytes 2000-1499999/1500000" end
      response.cut = is_body and 1000 or nil]]
    expect_failure("1000 partial", "another range")
  end)

  it("refuses a body of another size, and keeps none of it", function()
    hub:serve("return is_body and {status = 200, body = '<html>'}")
    expect_failure("0 partial", "the server sent 6 bytes, but the file has 1500000")
    hub:serve("return is_body and {status = 200, body = '<html>', headers = {['Content-Length'] = false}}")
    expect_failure("", "the server sent 6 bytes")
    hub:serve("return is_body and {status = 200, body = response.body .. '!', headers = {['Content-Length'] = false}}")
    expect_failure("", "the server sent more than 1500000 bytes")
  end)

  it("refuses other contents than were promised", function()
    hub:serve([[if request.method == "GET" then headers["X-Linked-Etag"] = '"other"' end]])
    expect_failure("0 partial", "the file changed on the server")
  end)

  it("leaves nothing as whole when it is killed, and the next one resumes", function()
    local client, id = start_stalled(FETCH)
    os.execute("kill -9 " .. id)
    client:close()
    expect.contains(hub:fetch("model.bin", "HF_HUB_OFFLINE=1"), "not in the cache")
    expect_weights()
    assert.are.same({"-", "bytes=400000-"}, hub:ranges())
  end)

  it("stops at Ctrl-C, and frees its lock at once", function()
    local client, id = start_stalled("collectgarbage('stop');" .. FETCH .. FETCH)
    os.execute("kill -INT " .. id)
    assert.matches("^error: [^\n]*interrupted!\n[^\n]*/model%.bin\n$", client:read("a"))
    client:close()
    expect_weights()
  end)

  it("stops at Ctrl-C in a coroutine too", function()
    local client, id = start_stalled("try(coroutine.wrap(function() ty.hub.fetch('acme/model', 'model.bin') end))")
    os.execute("kill -INT " .. id)
    assert.matches("interrupted!", client:read("a"))
    client:close()
    assert.are.same({"-"}, hub:ranges())
  end)

  it("does not continue the part of a file that has changed since", function()
    hub:serve("response.cut = is_body and (request.range and 0 or 1000) or nil")
    expect_failure("1000 partial", "the connection to")
    hub:serve("", support.SECOND)
    expect_weights(support.NEW_WEIGHTS)
    assert.are.same({"-"}, hub:ranges())
  end)

  it("is made once by two processes", function()
    local first = start_stalled(FETCH, "gate")
    local second = hub:start("function internal.sleep() sleep(0.01); print('waits'); io.flush() end " .. FETCH)
    assert.are.equal("waits", second:read("l"))
    hub.folder:write("open", "")
    assert.are.equal(first:read("a"), (second:read("a"):gsub("waits\n", "")))
    assert.is_true(first:close() and second:close())
    expect_weights()
    assert.are.same({"-"}, hub:ranges())
  end)

  it("is right in both processes where the file system has no locks", function()
    local first = start_stalled(FETCH, "gate")
    local path = hub:run("function internal.try_lock() return true end " .. FETCH)
    hub.folder:write("open", "")
    assert.are.equal(path, first:read("l"))
    first:close()
    expect_weights()
  end)

  it("reports a full disk, or a limit on the size of files", function()
    hub:serve("return is_body and {status = 400}")
    expect_failure("0 partial", "status 400")
    hub:serve()
    hub.folder:shell(("ln -sf /dev/full $(ls %s)"):format(hub:cached("blobs/*")))
    expect_failure("9 partial", "cannot write to the cache", "No space left on device")
    hub.folder:shell("rm " .. hub:cached("blobs/*"))
    expect.contains(hub:fetch("model.bin", "prlimit --fsize=1000"), "1500000 bytes, and ulimit allows files of 1000")
    expect_weights()
  end)

  it("times out when the server falls silent", function()
    hub:serve("return {is_silent = true}")
    expect.contains(hub:fetch("model.bin", "HF_HUB_ETAG_TIMEOUT=0.05"), "silent for 0.05 seconds")
    hub:serve("response.stall = is_body and 0 or nil")
    expect.contains(hub:fetch("model.bin", "HF_HUB_DOWNLOAD_TIMEOUT=0.05"), "silent for 0.05 seconds")
  end)

  it("tries again after growing pauses, or after those that the server asks for", function()
    hub:serve[[return ({{status = 503}, {}, {status = 429, headers = {["Retry-After"] = 7}}})[request.number] ]]
    assert.matches("/model%.bin\n0.5 1.0 7$", hub:run(FETCH .. "print(table.concat(pauses, ' '))"))
  end)

  it("follows redirects only so far, and only to http and https", function()
    hub:serve("return {status = 307, headers = {Location = request.target}}")
    expect_failure("", "redirects more than 10 times")
    hub:serve(("headers.Location = 'file://%s'"):format(hub.folder:path("weights")))
    expect_failure("0 partial", "redirects to something other than http or https")
  end)

  it("does not show the signature of a URL, or blame the token for the storage's refusal", function()
    hub:serve("return request.is_storage and {status = 403}")
    assert.matches("'acme/model': 127.0.0.1:%d+ answers with status 403$", hub:fetch("model.bin"))
  end)

  it("says so when the server is no hub", function()
    hub:serve("return {status = 200, body = '<html>'}")
    expect_failure("", "gives no valid commit", "HF_ENDPOINT")
  end)

  it("gives way to the cached file at once when the hub is down", function()
    expect_weights()
    hub:serve("return {status = 500}")
    expect_weights()
    assert.are.equal(1, #hub:requests())
    hub:stop()
    expect_weights()
    expect.contains(hub:fetch("config.json"), "the connection to 127.0.0.1")
  end)

  it("keeps the older commit in use when a newer file does not arrive", function()
    expect_weights()
    hub:serve("response.cut = is_body and 0 or nil", support.SECOND)
    expect.contains(hub:fetch("model.bin"), "the connection to")
    hub:stop()
    expect_weights()
  end)
end)
