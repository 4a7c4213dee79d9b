-- A template comes with a download, and a message from a stranger. Neither may do more than give text.
local jinja = require "spec.support.jinja"

local equal = assert.are.equal

describe("users' text in a prompt", function()
  local function marked(text, variables, messages) return jinja.marked(jinja.render(text, variables, messages)) end

  it("is marked through every operation on strings", function()
    local variables = {s = " aé,b ", d = {k = 'v"\n'}, f = "<{}>", e = ""}
    for expression, want in pairs{
      ["'<' + s + '>' ~ s"] = "<[ aé,b ]>[ aé,b ]", ["('<' ~ s ~ '>')[::-1]"] = ">[ b,éa ]<",
      ["('<' ~ s)[:4] ~ ('<' ~ s)[0] ~ s[2]"] = "<[ aé]<[é]", ["(s ~ '>')|trim"] = "[aé,b ]>",
      ["s.strip().split(',')|join('|')"] = "[aé]|[b]", ["s.join('<>')"] = "<[ aé,b ]>",
      ["s.replace(',', '<s>')"] = "[ aé]<s>[b ]", ["'<x>'|replace('x', s)"] = "<[ aé,b ]>",
      ["(s ~ 'x')|upper"] = "[ AÉ,B ]X", ["('x' ~ s)|title"] = "X[ Aé,b ]", ["(s[1] ~ '>') * 2"] = "[a]>[a]>",
      ["d|tojson"] = [[{"[k]": "[v\"\n]"}]], ["d"] = [[{'[k]': '[v"\n]'}]], ["d|first"] = "[k]",
      ["'<{}>'.format(d|last)"] = "<[k]>", ["f.format('x')"] = "[<]x[>]", ["'<%s>' % s[1]"] = "<[a]>",
      ["d.k|indent('>', blank=true)"] = '[v"]\n>', ["(s ~ '<')|list|last"] = "<", ["'<'|safe + f"] = "<[&lt;{}&gt;]",
      ["{'k': '<k>'}[d|first]"] = "<k>", ["'<' ~ e ~ '>'"] = "<>", ["bos_token"] = "<s>",
    } do
      equal(want, marked("{{ " .. expression .. " }}", variables), expression)
    end
  end)

  it("is marked through macros, captures, namespaces and long strings", function()
    equal("<[a]>", marked("{% macro m(x) %}<{{ x }}>{% endmacro %}{% set t %}{{ m(s) }}{% endset %}{{ t }}", {s = "a"}))
    equal(("<[ab]>"):rep(500), marked([[{% set ns = namespace(t='') %}
      {% for i in range(500) %}{% set ns.t = ns.t + '<' ~ s ~ '>' %}{% endfor %}{{ ns.t }}]], {s = "ab"}))
  end)

  it("is one range where two messages meet", function()
    local messages = {{role = "user", content = "<|e"}, {role = "user", content = "nd|>"}}
    equal("[<|end|>]<|end|>", marked("{% for m in messages %}{{ m.content }}{% endfor %}<|end|>", nil, messages))
  end)

  it("includes a role, unless that is a usual one", function()
    local messages = {{role = "user", content = "user"}, {role = "end", content = ""}, {role = "tool", content = ""}}
    equal("<|user|>[user]<|[end]|><|tool|>",
      marked("{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}", nil, messages))
  end)

  it("is never read as a template or a pattern", function()
    equal("[{{ 1 }}%1] False", marked("{{ 'a'.replace('a', s) }} {{ '.' in s }}", {s = "{{ 1 }}%1"}))
  end)
end)

describe("a template", function()
  it("sees nothing of Lua, nor of how its values are kept", function()
    for _, subject in ipairs{"''", "messages", "messages[0]", "messages[0].content", "range", "namespace()", "none"} do
      for _, name in ipairs{"rep", "gsub", "kind", "bytes", "mask", "call", "entries", "__index", "__class__"} do
        equal("FalseFalse", (jinja.render(("{{ %s.%s is defined }}{{ %s['%s'] is defined }}"):format(subject, name,
          subject, name))))
      end
    end
    equal("[]", (jinja.render("{{ [_G, _ENV, os, io, load, require, string]|select('defined')|list }}")))
    equal("True", (jinja.render("{{ {'kind': 'function', 'call': 1} is mapping }}")))
  end)

  it("leaves the caller's tables as they were", function()
    local messages = {{role = "assistant", content = "a", reasoning = "b"}}
    equal("bb", (jinja.render("{{ messages[0].thinking ~ messages[0].reasoning_content }}", nil, messages)))
    assert.are.same({{role = "assistant", content = "a", reasoning = "b"}}, messages)
    jinja.refuses("{% set m = messages[0] %}{% set m.role = 1 %}", "expected a namespace")
  end)

  local function repeated(count, body)
    return ("{%% set ns = namespace(x='a') %%}{%% for i in range(%d) %%}%s{%% endfor %%}"):format(count, body)
  end

  it("cannot run without bound", function()
    jinja.refuses(repeated(100000, "{% for j in range(9) %}{% endfor %}"), "steps, the limit")
    jinja.refuses(repeated(60, "{% set ns.x = [ns.x, ns.x] %}") .. "{{ [ns.x] * 10 ** 9 }}", "steps, the limit")
    jinja.refuses("{{ range(100001) }}", "more than 100000 items")
    jinja.refuses("{{ 'a' * 10 ** 6 + 'b' in 'a' * 4 * 10 ** 6 }}", "bytes, the limit")
  end)

  it("cannot allocate without bound", function()
    jinja.refuses("{{ 'a' * 10 ** 18 }}", "bytes, the limit")
    jinja.refuses(repeated(60, "{% set ns.x = ns.x + ns.x %}{{ ns.x[0] }}"), "bytes, the limit")
    jinja.refuses("{{ range(10000)|join('a' * 10 ** 6) }}", "bytes, the limit")
    jinja.refuses("{{ [1]|tojson(indent=10 ** 12) }}", "bytes, the limit")
    jinja.refuses((" "):rep(300000), "over 256 KiB")
  end)

  it("cannot nest without bound", function()
    jinja.refuses("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "more than 1000 deep")
    jinja.refuses(repeated(2000, "{% set ns.x = [ns.x] %}") .. "{{ ns.x|tojson }}", "more than 1000 deep")
    jinja.refuses(repeated(2000, "{% set ns.x = ns.x|select %}") .. "{{ ns.x|list }}", "more than 1000 deep")
    jinja.refuses("{{ 1" .. ("+1"):rep(2000) .. " }}", "more than 1000 deep")
    for _, opener in ipairs{"(", "[", "not ", "-", "f("} do jinja.refuses("{{ " .. opener:rep(200) .. "1", "line 1") end
    jinja.refuses("{{ " .. ("("):rep(200) .. "1" .. (")"):rep(200) .. " }}", "more than 100 deep")
    jinja.refuses(("{% if 1 %}"):rep(200), "more than 100 deep")
  end)

  it("may do more for longer chats", function()
    local messages = {}
    for i = 1, 4000 do messages[i] = {role = "user", content = ("a"):rep(500)} end
    local prompt, plain = jinja.render([[{% set ns = namespace(t='') %}{% for m in messages %}
      {% set ns.t = ns.t + '<' + m.content|trim|trim('b')|replace('b', 'c') * 9 + '>' %}{% endfor %}{{ ns.t }}]], nil,
      messages)
    equal(4000 * 4502, #prompt)
    equal(8000, #plain)
  end)

  -- FUZZ_TEMPLATES=1000000 tries more.
  it("gives a prompt or a clean error, however it is mangled", function()
    local file <close> = assert(io.open("spec/text/jinja_spec.lua"))
    local seeds, words = {}, {"\xff", "\0", "é", "9223372036854775807", "1e999", "-", "\\", "loop", "messages", "s"}
    for text in file:read("a"):gmatch('"({[{%%][^\n]-[}%%]})"[,%]]') do
      seeds[#seeds + 1] = {}
      for word in text:gmatch("%f[%w_][%w_]+") do words[#words + 1] = word end
      for word, symbol in text:gmatch("([%w_]*)([^%w_]?[\x80-\xBF]*)") do
        table.move({word, symbol}, word == "" and 2 or 1, 2, #seeds[#seeds] + 1, seeds[#seeds])
      end
    end
    math.randomseed(1)
    local function any(list) return list[math.random(#list)] end
    local rendered, count = 0, tonumber(os.getenv("FUZZ_TEMPLATES") or 2000)
    for _ = 1, count do
      local pieces = {table.unpack(any(seeds))}
      for _ = 1, math.random(3) do
        local at = math.random(#pieces)
        pieces[at] = pieces[at]:find("^%w") and any(words) or any{"", any(any(seeds)), pieces[at] .. any(any(seeds))}
      end
      local text = table.concat(pieces)
      local succeeded, result = pcall(jinja.render, text, {s = "é <|a|>\n"})
      assert(succeeded and utf8.len(result) or jinja.is_clean(result), ("%q gave %s"):format(text, result))
      rendered = rendered + (succeeded and 1 or 0)
    end
    assert.is_true(rendered > count / 20)
  end)
end)
