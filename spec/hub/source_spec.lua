-- The sources of models: folders, GGUF files and repositories.
local expect = require "spec.support.expect"
local support = require "spec.support.hub"

local BARE_404 = "if response.status >= 400 then return {status = 404} end"

describe("a source", function()
  local hub = support.new()

  local function find(files, variables)
    return hub:run(([[local model = source.open("acme/model")
      for file in (%q):gmatch("%%S+") do
        try(function() return tostring(read(model:find(file))) end)
      end]]):format(files), variables)
  end

  local function open(name, options)
    return hub:run(([[try(function()
      local model = source.open(%q, %s)
      return ("%%s %%s"):format(model.gguf, model:find("config.json"))
    end)]]):format(name, options or "nil"))
  end

  it("is a folder or a GGUF file, with no request", function()
    local root, gguf = hub.folder.root, hub.folder:write("a.gguf", "GGUF")
    assert.are.equal("nil nil", open(root))
    local config = hub.folder:write("config.json", "{}")
    assert.are.equal("nil " .. config, open(root .. "/"))
    assert.are.equal(gguf .. " nil", open(gguf))
    assert.are.equal(gguf .. " nil", open(root, "{file = 'a.gguf'}"))
    expect.contains(open(root, "{revision = 'v1'}"), "'revision' is for a repository")
    expect.contains(open(config), "is neither a folder nor a .gguf file: give the folder that holds it")
    expect.contains(open("https://huggingface.co/acme/model"), "a name such as 'owner/model'")
    for _, name in ipairs{root .. "/none", "./none", "a/b/c", "models/none.gguf", "~/none"} do
      assert.matches("^error: there is no [%a ]*file '", open(name))
    end
    assert.are.same({}, hub:requests())
  end)

  it("is a GGUF file in a repository", function()
    assert.are.equal(hub:cached("snapshots/" .. support.FIRST .. "/model.gguf nil"),
      open("acme/model", "{file = 'model.gguf'}"))
    expect.contains(open("acme/model", "{file = 'model.gguf', revision = 'refs/pr/1'}"), "has no file 'model.gguf'")
    expect.contains(open("acme/model", "{file = 'config.json'}"), "expected the name of a .gguf file for 'file'")
  end)

  it("keeps to one commit while the branch moves", function()
    hub:serve("io.open(os.getenv('SITE') .. '/moved', 'w'):close()")
    assert.are.equal("nil\nold", find("extra config.json"))
    assert.are.equal("extra\nnew", find("extra config.json"))
  end)

  for _, case in ipairs{{"the hub", "", 1}, {"a mirror that gives no reason for a 404", BARE_404, 3}} do
    local name, behaviour, requests = table.unpack(case)

    it("asks for a file once, and then knows it offline, on " .. name, function()
      local FILES, FOUND = "none config.json model.gguf nor", "nil\nold\nGGUF\nnil"
      hub:serve(behaviour)
      assert.are.equal(FOUND, find(FILES))
      hub:serve(behaviour)
      assert.are.equal(FOUND, find(FILES))
      assert.are.equal(requests, #hub:requests())
      assert.are.equal(FOUND, find(FILES, "HF_HUB_OFFLINE=1"))
      hub:serve("return {}")
      assert.are.equal(FOUND, find(FILES))
      assert.are.equal(1, #hub:requests())
    end)

    it("names both readings of a mistyped folder, on " .. name, function()
      hub:serve(behaviour)
      expect.contains(open("models/lama"), "there is no folder 'models/lama'", "it does not exist", "HF_TOKEN")
      hub:stop()
      expect.contains(open("models/lama"), "there is no folder 'models/lama'", "the connection to")
    end)
  end

  it("does not take a file that it cannot ask about for a missing one", function()
    find("config.json")
    local folder = hub:cached("snapshots/" .. support.FIRST)
    expect.contains(find("empty", "HF_HUB_OFFLINE=1"), "error: cannot get empty", "load the folder " .. folder)
    for _, status in ipairs{401, 404, 500} do
      hub:serve(("return {status = %d}"):format(status))
      expect.contains(find("config.json empty"), "old\nerror: cannot get empty", "status " .. status)
    end
    hub:serve("return request.is_storage and {status = 404}")
    expect.contains(find("model.bin"), "error: cannot get model.bin", "status 404")
  end)

  it("knows from huggingface_hub's list which files a commit lacks", function()
    find("config.json")
    hub.folder:shell(([[mkdir %s && echo '{"format_version": 1, "files": {"config.json": {}, "empty": {}}}' >%s]])
      :format(hub:cached("trees"), hub:cached("trees/" .. support.FIRST .. ".json")))
    expect.contains(find("none empty", "HF_HUB_OFFLINE=1"), "nil\nerror: cannot get empty")
    hub.folder:shell("truncate -s 9 " .. hub:cached("trees/*"))
    assert.are.equal("GGUF", find("model.gguf"))
  end)
end)
