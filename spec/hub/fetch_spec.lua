-- ty.hub.fetch on a hub that works: the cache, the variables, names, and the token.
local expect = require "spec.support.expect"
local support = require "spec.support.hub"

local FIRST, SECOND = support.FIRST, support.SECOND

describe("fetch", function()
  local hub = support.new()

  it("lays the cache out as huggingface_hub does", function()
    local snapshot = hub:cached("snapshots/" .. FIRST)
    assert.are.equal(snapshot .. "/config.json", hub:fetch("config.json"))
    assert.are.equal("old", hub:fetched("config.json"))
    assert.are.equal("../../blobs/1ae27-3", hub.folder:shell("readlink " .. snapshot .. "/config.json"))
    assert.are.equal(FIRST, hub.folder:shell("cat " .. hub:cached("refs/main")))
    assert.are.equal("1ae27-3.lock", hub.folder:shell("ls .cache/huggingface/hub/.locks/models--acme--model"))
    expect.contains(hub:fetch("a/none"), "fetch: the repository 'acme/model' has no file 'a/none'")
    assert.are.equal("none", hub.folder:shell("ls " .. hub:cached(".no_exist/" .. FIRST .. "/a")))
  end)

  it("gets a large file from another server, once", function()
    assert.is_true(hub:fetched("model.bin") == support.WEIGHTS)
    assert.are.equal("1500000 whole", hub:blobs())
    hub:serve()
    assert.is_true(hub:fetched("model.bin") == support.WEIGHTS)
    assert.are.equal(1, #hub:requests())
  end)

  it("gets an empty file, and one whose name needs escaping", function()
    assert.are.equal("", hub:fetched("empty"))
    hub:serve()
    assert.are.equal("odd", hub:fetched("a b/c#?%41\u{e9}.txt"))
    assert.are.equal("/acme/model/resolve/main/a%20b/c%23%3F%2541%C3%A9.txt", hub:requests()[1].target)
  end)

  it("follows a branch, and needs no request for a cached commit", function()
    assert.are.equal("old", hub:fetched("config.json"))
    assert.are.equal("new", hub:fetched("config.json", "", "refs/pr/1"))
    assert.are.equal(SECOND, hub.folder:shell("cat " .. hub:cached("refs/refs/pr/1")))
    hub:serve("", SECOND)
    assert.are.equal("old", hub:fetched("config.json", "", FIRST))
    assert.are.same({}, hub:requests())
    assert.are.equal("new", hub:fetched("config.json"))
    expect.contains(hub:fetch("config.json", "", "v9"), "'acme/model' at 'v9'", "no such revision")
  end)

  it("follows a repository that was renamed", function()
    hub:serve[[local rest = request.target:match("^/acme/old(.*)")
      return rest and {status = 307, headers = {Location = "/acme/model" .. rest}}]]
    assert.are.equal("old", hub:run("print(read(ty.hub.fetch('acme/old', 'config.json')))"))
  end)

  it("replaces a blob that was cut short or deleted", function()
    for _, damage in ipairs{"truncate -s 1 ", "rm "} do
      hub:fetch("config.json")
      hub.folder:shell(damage .. hub:cached("blobs/*"))
      assert.are.equal("old", hub:fetched("config.json"))
    end
  end)

  it("does without links where the file system has none", function()
    assert.are.equal("old", hub:run([[function internal.make_link() return nil, "Operation not permitted", 1 end
      print(read(ty.hub.fetch("acme/model", "config.json")))]]))
  end)

  it("finds the cache by the same variables as huggingface_hub", function()
    local root = hub.folder.root
    for variables, folder in pairs{
      ["XDG_CACHE_HOME=" .. root .. "/x"] = "/x/huggingface/hub",
      ["XDG_CACHE_HOME=" .. root .. "/x 'HF_HOME=~/h'"] = "/h/hub",
      ["HF_HOME=" .. root .. "/h 'HF_HUB_CACHE=${HOME}/c'"] = "/c",
      ["HF_HOME= HF_HUB_CACHE="] = "/.cache/huggingface/hub",
    } do
      expect.contains(hub:fetch("config.json", variables), root .. folder .. "/models--acme--model/")
    end
  end)

  it("makes no request when it is told to stay offline", function()
    hub:fetch("config.json")
    hub:serve("", SECOND)
    assert.are.equal("old", hub:fetched("config.json", "HF_HUB_OFFLINE=true"))
    expect.contains(hub:fetch("model.bin", "HF_HUB_OFFLINE=1"), "not in the cache, and HF_HUB_OFFLINE is set")
    assert.are.same({}, hub:requests())
    assert.are.equal("new", hub:fetched("config.json", "HF_HUB_OFFLINE=0"))
  end)

  it("goes through a proxy", function()
    assert.are.equal("old", hub:fetched("config.json", "http_proxy=" .. hub.endpoint))
    assert.are.equal(hub.endpoint .. "/acme/model/resolve/main/config.json", hub:requests()[1].target)
  end)

  it("draws a bar in a terminal, unless it is told not to", function()
    local FETCH = "ty.hub.fetch('acme/model', 'model.bin')"
    assert.matches("\rmodel%.bin %[#+%] 2/2 MB %d:%d%d\27%[K\r\n$", hub:run_in_terminal(FETCH))
    assert.are.equal("", hub:run_in_terminal(FETCH, "HF_HUB_DISABLE_PROGRESS_BARS=1 HF_HOME=" .. hub.folder:path("h")))
  end)

  it("refuses names that could leave the cache, before any request", function()
    local output = hub:run([[
      for _, name in ipairs{"../x", "a/b/c", "/a", "a/", "", "a--b", "..", "a/..", "a b", "a?b", "a\0", 1} do
        try(ty.hub.fetch, name, "config.json")
      end
      for _, name in ipairs{"../x", "a/../../x", "/x", "a/", "", ".", "a//b", "a\nb", "a\0", ("a"):rep(2000), 1} do
        try(ty.hub.fetch, "acme/model", name)
        try(ty.hub.fetch, "acme/model", "config.json", {revision = name})
      end]])
    for name, count in pairs{repository = 12, file = 11, revision = 11} do
      assert.are.equal(count, select(2, output:gsub("fetch: expected [^\n]- for '" .. name .. "'", "")))
    end
    assert.are.same({}, hub:requests())
  end)

  it("refuses a commit or an ETag that could leave the cache", function()
    for header, word in pairs{["X-Repo-Commit"] = "commit", ["X-Linked-Etag"] = "ETag"} do
      for _, value in ipairs{"../../../../escaped", "..", "a/b", "a.incomplete"} do
        hub:serve(("headers[%q] = %q"):format(header, value))
        expect.contains(hub:fetch("model.bin"), "gives no valid " .. word)
      end
    end
    hub:serve('headers["X-Repo-Commit"] = "../../../../escaped"')
    expect.contains(hub:fetch("none"), "gives no valid commit")
    assert.are.equal("log\nnew_weights\nsite.lua\nweights", hub.folder:shell("ls -A"))
  end)

  it("refuses settings that make no sense", function()
    expect.contains(hub:fetch("config.json", "HF_ENDPOINT=file://" .. hub.folder.root), "HF_ENDPOINT must be a URL")
    expect.contains(hub:fetch("config.json", "HF_HUB_ETAG_TIMEOUT=soon"), "HF_HUB_ETAG_TIMEOUT must be a number")
    expect.contains(hub:fetch("config.json", "HF_HOME=" .. hub.folder:path("log")), "HF_HOME", "Not a directory")
  end)
end)

describe("the token", function()
  local hub = support.new()

  local function tokens()
    local seen = {}
    for i, request in ipairs(hub:requests()) do seen[i] = request.server .. " " .. request.token end
    return seen
  end

  it("goes to the hub, and not to another port", function()
    hub:fetch("model.bin", "HF_TOKEN=hf_abc")
    assert.are.same({"hub Bearer hf_abc", "hub Bearer hf_abc", "storage -"}, tokens())
  end)

  it("goes neither to another name of the host, nor back from there", function()
    hub:serve[[
      if request.number == 1 then
        return {status = 307, headers = {Location = request.hub:gsub("127.0.0.1", "localhost") .. request.target}}
      elseif request.number == 2 then
        return {status = 307, headers = {Location = request.hub .. request.target}}
      end]]
    assert.are.equal("", hub:fetched("empty", "HF_TOKEN=hf_abc"))
    assert.are.same({"hub Bearer hf_abc", "hub -", "hub -", "hub -"}, tokens())
  end)

  it("comes from its file, as an editor saves it, unless the variable is set", function()
    hub.folder:shell("mkdir -p .cache/huggingface")
    hub.folder:write(".cache/huggingface/token", "\u{FEFF}hf_saved\r\n")
    for variables, sent in pairs{
      [""] = "Bearer hf_saved", ["HF_TOKEN=hf_set"] = "Bearer hf_set", ["HF_HUB_DISABLE_IMPLICIT_TOKEN=1"] = "-",
    } do
      hub:serve()
      hub:fetch("config.json", variables)
      assert.are.equal(sent, hub:requests()[1].token)
    end
  end)

  it("cannot add a header, and is in no message", function()
    local message = hub:fetch("config.json", "HF_TOKEN_PATH=" .. hub.folder:write("token", "hf_abc\r\nRange: 1-"))
    expect.contains(message, "the token in " .. hub.folder:path("token") .. " is not one word")
    hub:serve[[return {status = 401, headers = {["X-Error-Message"] = "Bad \27[2J" .. request.authorization}}]]
    local refusal = hub:fetch("config.json", "HF_TOKEN=hf_abc HF_ENDPOINT=" .. hub.endpoint:gsub("//", "//me:hf_abc@"))
    expect.contains(refusal, "the token in HF_TOKEN", "Bad ?[2JBearer ...")
    assert.is_nil((message .. refusal):find("hf_abc"))
  end)

  it("is asked for by a gated, private or missing repository", function()
    expect.contains(hub:run("try(ty.hub.fetch, 'acme/other', 'config.json')"),
      "'acme/other': it does not exist, or it is private", "set HF_TOKEN")
    hub:serve[[return {status = 403, headers = {["X-Error-Code"] = "GatedRepo"}}]]
    expect.contains(hub:fetch("config.json"), "it is gated: accept its terms", "set HF_TOKEN")
    assert.are.equal(1, #hub:requests())
  end)
end)
