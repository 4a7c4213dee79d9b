"""Makes up Jinja templates for templates.py. In an entry of the grammar, @ and a letter stand for one of that kind."""
import random
import re

VARIABLES = {
    "s": " aש b,Ç\n\tש'ß\" ", "t": "שΣa ΑΣ. ǆİ-x\r\ny\u200b\x85", "n": 3, "x": 2.5,
    "l": ["ש", "b", "A", "b"], "d": {"type": "ש", "items": [1, {"k": False}], "aש": 1e-7},
}
GRAMMAR = {
    # Strings
    "S": ["s", "t", "''", "'§'", "'a'", "' '", "','", "'b'", "'type'", r"'\n§\u00e9\q\101'", "\"<'§>\" 'B'", "bos_token",
          "messages[@I].content", "(@S + @S)", "(@A ~ @A)", "(@S * @I)", "@S[@I]", "@S[@I:]", "@S[:@I]", "@S[@I:@I:@I]",
          "@S[::-1]", "@S.strip()", "@S.lstrip(@S)", "@S.rstrip(@S)", "@S.replace(@S, @S)", "@S.replace(@S, @S, @I)",
          "@S.upper()", "@S.lower()", "@S.title()", "@S.capitalize()", "@S.join(@L)", "@S.removeprefix(@S)",
          "@S.removesuffix(@S)", "'{}§{{{}}}'.format(@A, @A)", "'{1}{a}{0}'.format(@A, @A, a=@A)",
          "('%s§%d%%' % (@A, @I))", "('%s' % @A)", "('%s'|format(@A))", "(@A|string)", "(@A|trim)", "(@A|title)",
          "(@A|upper)", "(@A|capitalize)", "(@A|tojson)", "(@A|tojson(indent=@I))", "(@A|tojson(true, sort_keys=@B))",
          "(@A|tojson(separators=(@S, @S)))", "(@L|join(@S))", "(@S|indent(@I, @B, @B))", "(@A|replace(@A, @A))",
          "(@S|reverse)", "(@S|safe)", "strftime_now('%-d %B %Y')"],
    # Integers
    "I": ["0", "1", "2", "-1", "-2", "7", "n", "(@I + @I)", "(@I - @I)", "(@I * @I)", "(@I // @I)", "(@I % @I)",
          "(@I ** 2)", "(@A|length)", "(@A|int)", "(@I|abs)", "@S.find(@S)", "@S.rfind(@S)", "@S.count(@S)",
          "@L.count(@A)", "@L.index(@A)", "([@I, @I]|sum)", "('1_2'|int)", "(' -3.7 '|int)", "(@B + 1)"],
    # Floats
    "F": ["x", "0.1", "1e16", "-0.0", "1_0.5e-5", "(@F / @I)", "(@I / @I)", "(@F * @F)", "(@F // @F)", "(@F % @F)",
          "(@F ** @I)", "(@F - @I)", "(@A|float)", "(-@F)"],
    # Booleans
    "B": ["true", "False", "(not @A)", "(@A == @A)", "(@A != @A)", "(@I < @I <= @F)", "(@S >= @S)", "(@L > @L)",
          "(@A in @A)", "(@S not in @S)", "(@A is @T)", "(@A is not @T)", "@S.startswith(@S)", "@S.endswith((@S, @S))"],
    "T": ["defined", "undefined", "none", "string", "mapping", "iterable", "sequence", "number", "integer", "float",
          "boolean", "true", "false", "callable", "odd", "even", "divisibleby 2", "eq(@A)", "in @L", "sameas false"],
    # Lists, and what else a loop can go through
    "L": ["l", "[]", "[@A, @A]", "[@S, @S, @S]", "[@I, @F, @I]", "(@A,)", "()", "range(@I)", "range(@I, @I, @I)",
          "(@L + @L)", "(@L * @I)", "@L[@I:@I]", "@L[@I::@I]", "@S.split()", "@S.split(none, @I)", "@S.split(@S)",
          "@S.split(@S, @I)", "@S.rsplit(@S, @I)", "@S.splitlines()", "(@A|list)", "(@G|list)", "(@L|sort)",
          "(@L|sort(reverse=true, case_sensitive=@B))", "(messages|sort(attribute='role'))", "(@D|dictsort)"],
    "G": ["@L", "@D.items()", "@D.keys()", "@D.values()", "(@D|items)", "(@L|reverse)", "(@L|unique)", "(@A|select)",
          "(@L|reject('string'))", "(@L|select('ne', @A))", "(@L|map('trim'))", "(@L|map('replace', @S, @S))",
          "(@L|map(attribute='type', default=@A))", "(messages|selectattr('role', 'equalto', 'user'))",
          "(@L|rejectattr('0'))"],
    # Dicts
    "D": ["d", "{}", "messages[0]", "{@S: @A, @S: @A}", "{@I: @A, @B: @A, none: @F}", "dict(@D, a=@A)", "dict(@G)"],
    # Anything
    "A": ["@V", "@V", "none", "missing", "ns.v", "@S", "@S", "@I", "@F", "@B", "@L", "@D", "@G", "@A[@A]", "@D.type",
          "@D['items']", "(@A).missing", "@L.0", "@D.get(@S)", "@D.get(@S, @A)", "(@A or @A)", "(@A and @A)",
          "(@A if @A else @A)", "(@A if @B)", "(@A|default(@A))", "(@A|d(@A, true))", "(@A|first)", "(@A|last)",
          "(@L|min)", "(@L|max)", "m(@A)", "m(*@L)", "m(@A, **{@S: @A})", "m(@A, b=@A)", "(@I @O @I @O @I)", "(not -@I|abs @O @I)"],
    "O": ["+", "-", "*", "~", "//", "%", "==", "<", "and", "or"],
    "V": ["a", "b", "n"],
    # Statements. < and > become the start and the end of a tag.
    "X": ["@W", "{{ @V }}", "{{ @A }}", "{{- @A -}}", "@X@X", "@X@X@X", "@<set @V = @A@>", "@<set a, b = @A, @A@>",
          "@<set ns.v = @A@>", "@<set @V | trim@>@X@<endset@>", "@<if @A@>@X@<endif@>",
          "@<if @B@>@X@<elif @A@>@X@<else@>@X@<endif@>", "@<for @V in @G@>@Y@Y@<endfor@>",
          "@<for @V in l if @B@>@Y@Y@<else@>@X@<endfor@>", "@<for a, b in @D.items()@>@Y@<endfor@>",
          "@<macro m(a, b=@S)@>@X@<endmacro@>", "@<filter upper@>@X@<endfilter@>",
          "@<generation@>@X@<endgeneration@>", "@<raw@>{{@W@<endraw@>", "@W{#- c #}@W", "@W{# c -#}@W"],
    "Y": ["@X", "@X", "{{ loop.index }}{{ loop.last }}", "{{ loop.previtem }}{{ loop.nextitem }}",
          "{{ loop.revindex0 ~ loop.length ~ loop.cycle(1, 2) }}", "@<if @B@>@<break@>@<endif@>",
          "@<if @B@>@<continue@>@<endif@>"],
    # Statements that only set and read variables
    "Z": ["{{ @V }},", "{{ n }};", "@Z@Z", "@Z@Z@Z", "{% set @V = @V ~ 1 %}", "{% set n = 5 %}", "{{ m(1) }}",
          "{% if @V %}@Z{% else %}@Z{% endif %}", "{% for @V in 'xy' if @V %}@Z@Z{% else %}@Z{% endfor %}",
          "{% for i in 'xy' %}@Z@Z{% endfor %}", "{% macro m(a, b=@V) %}@Z@Z{% endmacro %}",
          "{% set @V %}@Z@Z{% endset %}", "{% generation %}@Z@Z{% endgeneration %}"],
    "W": ["", "", "\n", "  ", "\n\t", " \r\n\n", "§", "\xa0", "§ \n "],
    "<": ["@W{% ", "@W{% ", "@W{%- ", "@W{%+ "],
    ">": [" %}@W", " %}@W", " -%}@W", " +%}@W"],
}
PRELUDE = "{% set ns = namespace(v=1) %}{% macro m(a, b=a) %}{{ a }}§{{ b }}{% endmacro %}"


def expand(entry, depth, generator):
    def one(match):
        choices = GRAMMAR[match[1]]
        if depth <= 0 and match[1] not in "<>":
            fewest = min(choice.count("@") for choice in choices)
            choices = [choice for choice in choices if choice.count("@") == fewest]
        return expand(generator.choice(choices), depth - 1, generator)
    return re.sub("@(.)", one, entry)


def make(count, seed):
    generator = random.Random(seed)
    starts = ["{{ @S }}", "{{ @A }}", "{{ @L }}", "{{ [@I, @F, @B] }}", "@X@X", "@X@X@X", "@Z@Z@Z"]
    return [PRELUDE + expand(generator.choice(starts), generator.randint(1, 4), generator) for _ in range(count)]
