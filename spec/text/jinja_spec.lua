-- The language of chat templates. The texts on the right are what Jinja gives, as transformers sets it up.
local jinja = require "spec.support.jinja"

local function cases(title, list)
  it(title, function()
    for i = 1, #list, 2 do assert.are.equal(list[i + 1], (jinja.render(list[i])), list[i]) end
  end)
end

describe("Jinja", function()
  cases("trims white space around blocks", {
    "a\n  {% if true %}\n  b\n  {% endif %}\nc\n", "a\n  b\nc",
    "a  {% if true %} b{% endif %}\r\n\r\n  {{ 1 }}\n\n", "a   b\n  1\n",
    "a \n\u{a0}{%- if true -%} \n b {{- 1 -}} c{% endif %}", "ab1c",
    "  {%+ if true +%}\na{% endif %}", "  \na",
    "a\n  {# {{ #}\nb {#- c -#} d", "a\nbd",
    "{% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb", "\n{{ a }}{% if %}\nb",
  })

  cases("reads literals", {
    [[{{ 'a\n\'' "\u00e9\x41\101\q}}" }}]], "a\n'éAA\\q}}",
    "{{ 1_000 }} {{ 1e3 }} {{ [[1, [2]]].0.1 }} {{ {'a': {'b': 1}} }}", "1000 1000.0 [2] {'a': {'b': 1}}",
    "{{ (), (1,), (1), [True, none,] }}", "((), (1,), 1, [True, None])",
  })

  cases("prints values as Python does", {
    "{{ [0.1 + 0.2, 1e16, 1e15, 0.0001, 0.00001, -0.0, 2 / 1] }}",
    "[0.30000000000000004, 1e+16, 1000000000000000.0, 0.0001, 1e-05, -0.0, 2.0]",
    [[{{ ["it's", 'a"b\'', 'é\t\xa0\u200b🙂'] }}]], [=[["it's", 'a"b\'', 'é\t\xa0\u200b🙂']]=],
    "<{{ missing }}{{ 1 if false }}{{ {}.a }}{{ [][0] }}>", "<>",
  })

  cases("has Python's operators", {
    "{{ -7 // 2, -7 % 3, 2 ** 3 ** 2, 2 ** -1, 1 // 0.1, true + 1 }}", "(-4, 2, 64, 0.5, 9.0, 2)",
    "{{ 2 * 3 ~ 'a' * 2 }} {{ [1] + [2] * 2 }} {{ '%s %d%%' % ('a', 5) }}", "6aa [1, 2, 2] a 5%",
    "{{ 1 < 2 < 2, 1 == 1.0 == true, [1] == (1,), 'é' > 'z', [1, 2] < [1, 3] }}", "(False, True, False, True, True)",
    "{{ 0 or '' or 'a', [] and 1, not {}, 'b' not in 'abc', 1 in {1.0: 0} }}", "('a', [], True, False, True)",
  })

  cases("indexes strings by code points", {
    "{{ 'aé東🙂'[1] }} {{ 'aé東🙂'[-2:] }} {{ 'aé東🙂'[::-1] }} {{ 'aé東🙂'|length }}",
    "é 東🙂 🙂東éa 4",
    "{{ [1, 2, 3, 4][3:0:-2], [1, 2][5:], 'é東é'.find('東'), 'é東é'.rfind('é') }}", "([4, 2], [], 1, 2)",
  })

  cases("prefers an attribute after a dot, and an item in brackets", {
    "{% set d = {'items': 1} %}{{ d['items'], d.items is callable, d.items()|list }}", "(1, True, [('items', 1)])",
    "{{ {}['items'] is defined, {'pop': 1}.pop is defined, {}.get('a'), {}.get('a', false) }}",
    "(True, False, None, False)",
  })

  cases("has the methods of strings", {
    "{{ ' a\u{3000}b  c '.split(), ' a b c'.split(none, 1), 'a,,b'.split(','), 'aaa'.rsplit('aa') }}",
    "(['a', 'b', 'c'], ['a', 'b c'], ['a', '', 'b'], ['a', ''])",
    "{{ 'éaè'.strip('é'), '\u{2003}a '.lstrip(), 'a\\r\\nb\\n'.splitlines() }}", "('aè', 'a ', ['a', 'b'])",
    "{{ 'aé'.replace('', '-'), 'aaa'.replace('a', 'b', 2), 'ab'.endswith(('x', 'b')), 'ab'.removeprefix('a') }}",
    "('-a-é-', 'bba', True, 'b')",
    "{{ '{}{{{}}}'.format(1, 'a') }} {{ '{1}{x}'.format(1, 2, x=none) }} {{ '-'.join('ab') }}", "1{a} 2None a-b",
    "{{ 'ÉΣ ΟΔΟΣ'.lower(), 'straße'.upper(), \"it's éa\".title(), \"it's a-b\"|title, 'éA'|capitalize }}",
    [[('éς οδος', 'STRASSE', "It'S Éa", "It's A-B", 'Éa')]],
  })

  cases("has filters", {
    "{{ x|default('a'), ''|d('b', true), none|d(1), ' 4.9 '|int, 'x'|int(7), '1_0'|float }}",
    "('a', 'b', None, 4, 7, 10.0)",
    "{{ ['b', 'A', 'a']|sort, ['b', 'A', 'a']|unique|list, [1, 3, 2]|max, [1, 2]|sum, [1, 2]|reverse|first }}",
    "(['A', 'a', 'b'], ['b', 'A'], 3, 3, 2)",
    "{{ messages|selectattr('role', 'equalto', 'user')|map(attribute='content')|map('upper')|join }}", "HELLO",
    "{{ [0, 1, 2]|reject('odd')|list, none|select|list, {'b': 1, 'a': 2}|dictsort }}",
    "([0, 2], [], [('a', 2), ('b', 1)])",
    "{{ 'a\\n\\nb'|indent(2, first=true) }}", "  a\n\n  b",
    "{{ 'true' if []|select }} {{ '<' + '<'|safe }}", "true &lt;<",
  })

  cases("writes JSON as transformers does", {
    [[{{ {'b': '<é"\n\x01', 1: [none, true, 1.0]}|tojson }}]], [[{"b": "<é\"\n\u0001", "1": [null, true, 1.0]}]],
    "{{ {'b': [1, {}], 'a': []}|tojson(indent=1, sort_keys=true) }}", '{\n "a": [],\n "b": [\n  1,\n  {}\n ]\n}',
    "{{ {'é': '🙂'}|tojson(ensure_ascii=true, separators=(',', ':')) }}", [[{"\u00e9":"\ud83d\ude42"}]],
  })

  cases("has tests", {
    "{{ x is iterable, none is iterable, {} is sequence, true is number, true is integer, 6 is divisibleby 3 }}",
    "(True, False, True, True, False, True)",
    "{{ 0 is false, false is sameas false, x is not defined, 1 is in [1] }}", "(False, True, True, True)",
  })

  cases("loops", {
    "{% for a, (b, c) in [(1, 'xy')] %}{{ a, b, c }}{% endfor %}", "(1, 'x', 'y')",
    "{% for i in range(5) if i is odd %}{{ loop.previtem ~ i ~ loop.nextitem }}/{{ loop.revindex }} {% endfor %}",
    "13/2 13/1 ",
    "{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "02",
    "{% for i in [] %}a{% else %}b{% endfor %}{% for i in [1] %}c{% else %}d{% endfor %}", "bc",
    "{% set ns = namespace(n=0) %}{% for i in range(9) if ns.n < 2 %}{% set ns.n = ns.n + 1 %}{{ i }}{% endfor %}",
    "01",
  })

  cases("keeps a variable inside its loop or macro", {
    "{% set a = 1 %}{% for i in 'xy' %}{{ a }}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}{{ i }}", "12121",
    "{% if true %}{% set a = 1 %}{% endif %}{% generation %}{{ a }}{% set a = 2 %}{% endgeneration %}{{ a }}", "11",
    "{% macro m() %}{{ a }}{{ i }}{% endmacro %}{% set a = 1 %}{% for i in 'x' %}{{ m() }}{% endfor %}", "1",
    "{% for i in 'x' %}{{ bos_token }}{% endfor %}{% set bos_token = 1 %}", "",
    "{% for i in 'x' %}{{ bos_token }}{% endfor %}{% set bos_token = bos_token %}", "<s>",
  })

  cases("calls macros, and captures text", {
    "{% macro m(a, b=a ~ '!') %}{{ a }}{{ b }}{% endmacro %}{{ m(1) }} {{ m(b=2) }} {{ m(*[3], **{'b': 4}) }}",
    "11! 2 34",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(3) }}", "3210",
    "{% set a | trim %} x {% endset %}{% filter upper %}{{ a }}y{% endfilter %}", "XY",
    "{% if false %}{{ 1|nonesuch }}{% endif %}", "",
  })

  it("tells the date", function()
    local before, today = os.date("%d %b %Y"), jinja.render("{{ strftime_now('%d %b %Y') }}")
    assert.is_true(today == before or today == os.date("%d %b %Y"))
    assert.is_truthy(jinja.render("{{ strftime_now('%-m%%') }}"):find("^[1-9]%d?%%$"))
  end)

  it("gives the line and the cause of an error", function()
    jinja.refuses("a\n{% if true %}\n{{ raise_exception('Roles must %s alternate') }}{% endif %}",
      "the chat template, line 3: Roles must %s alternate")
    jinja.refuses("\n{{ 1 +\n}}", "line 3: expected an expression, got '}}'")
    jinja.refuses("{% for a in b %}", "expected 'endfor', got the end")
    jinja.refuses("{% if a %}{% endfor %}", "unexpected 'endfor'")
    jinja.refuses("{{ 'a }}", "a string is not closed")
    jinja.refuses("{{ missing.a }}", "'missing' is undefined")
    jinja.refuses("{{ 'a' + messages[0].name }}", "a dict has no 'name'")
    jinja.refuses("{{ 'a' + 1 }}", "cannot apply '+' to a string and an integer")
    jinja.refuses("{{ 1 // 0 }}", "division by zero")
    jinja.refuses("{{ messages.append(1) }}", "'append' is not allowed")
    jinja.refuses("\xff", "not valid UTF-8 at byte 1")
  end)

  it("refuses by name what it does not support", function()
    for text, name in pairs{
      ["{% include 'a' %}"] = "the tag 'include'", ["{% call m() %}{% endcall %}"] = "the tag 'call'",
      ["{% for a in b recursive %}{% endfor %}"] = "a recursive loop", ["{{ 1.5|round }}"] = "the filter 'round'",
      ["{{ 'a' is lower }}"] = "the test 'lower'", ["{{ 'a'.zfill is defined }}"] = "'zfill' of a string",
      ["{% macro m() %}{{ varargs }}{% endmacro %}"] = "'varargs'", ["{{ '{:5}'.format(1) }}"] = "the format '{:5}'",
      ["{{ '%5s' % 1 }}"] = "the format '%5'", ["{{ 2 ** 64 }}"] = "integers of more than 64 bits",
      ["{{ range(3) }}"] = "printing a range", ["{{ strftime_now('%c') }}"] = "'%c' in strftime_now",
      ["{{ -2 ** 2 }}"] = "a power of a negative number",
      ["{{ 'ﬁ'|upper }}"] = "the capital of U+FB01", ["{{ '٣'|int }}"] = "digits outside ASCII",
      ["{% set g = [1]|select %}{{ g|first }}{{ g|first }}"] = "a generator twice", ["{{ joiner() }}"] = "'joiner'",
    } do
      jinja.refuses(text, name, "not supported")
    end
  end)
end)
