"""Expressions at the edges: Unicode, empty and undefined values, extreme numbers, long lists."""

import re

from random_pages import Writer, quoted

PIECES = ["a", "B", "tea", " ", " ", "-", "(", "'", ".", "Σ", "ΟΔΟΣ", "ς", "ß", "ẞ", "\ufb01", "ŉ", "ǆ", "ǅ",
          "İ", "ı", "I", "ᾳ", "ΐ", "Ⅷ", "ⓐ", "𐐨", "ა", "😀", "\u0301", "中", "\u00a0", "\u2003", "\u3000", "\x1c",
          "\u0085", "\u200b", "\t", "\n", "%"]
DIGITS = ["1", "0", "25", "9", "１２", "٣", "_", ".", ".5", "e", "E2", "-", "+", " ", "\u00a0", "0x", "A", "²",
          "inf", "nan", "inity", "\x1c", "9007199254740993"]
LEAVES = {
    "int": ["0", "1", "2", "3", "-1", "-2", "5", "15", "25", "-250", "n", "p.stock", "p.sizes[0]",
            "9007199254740993", "-9223372036854775808", "18446744073709551615", "p.id"],
    "small": ["0", "1", "2", "3", "-1", "-2", "-3", "7", "23", "n", "p.stock"],
    "float": ["0.0", "-0.0", "0.5", "1.5", "-2.5", "2.675", "0.1", "50.0", "-149.99", "1e16", "1e-7", "1e22",
              "123456.789", "9007199254740992.0", "1.7e308", "5e-324", "p.weight", "('inf'|float)",
              "('nan'|float)"],
    "bool": ["true", "false", "p.organic"],
    "ints": ["p.sizes", "q.sizes", "p.sizes[:0]"],
    "strings": ["p.tags", "q.tags", "p.tags[:0]"],
}
FORMS = {
    "int": ["<int> + <int>", "<int> - <int>", "<int> * <int>", "<int> // <int>", "<int> % <int>", "-<int>",
            "<int>|abs", "<digits>|int", "<digits>|int(default=-1)", "<float>|int", "<bool>|int",
            "<string>|length", "<ints>|sum", "<ints>|length", "<ints>|min", "<ints>|max", "<ints>|first",
            "<ints>|last", "<ints>[<int>]", "<ints>|select('gt', <int>)|first", "late_int(<small>)",
            "<ints>|reject('eq', <ints>|max)|map('abs')|first", "<int>|default(<int>, boolean=true)"],
    "float": ["<number> / <number>", "<int> / <int>", "<float> // <number>", "<number> % <float>",
              "<float> * <number>", "<number> + <float>", "-<float>", "<float>|abs", "<digits>|float",
              "<int>|float", "<number>|round", "<number>|round(<small>)", "<number>|round(<small>, 'ceil')",
              "<number>|round(<small>, method='floor')", "[<number>, <float>, <int>]|sum",
              "[<number>, <float>, <number>]|max", "[<float>, <number>]|min"],
    "string": ["<string>|upper", "<string>|lower", "<string>|title", "<string>|capitalize", "<string>|trim",
               "<string>|first", "<string>|last", "<string>[<int>]", "<string>[<int>:<int>]",
               "<string>[<small>:]", "<string>|replace(<string>, <any>)", "<any> ~ <any>", "<any>|string",
               "<string> + <string>", "<string>|truncate(<small>, <bool>, <string>, <small>)",
               "<string>|truncate(5, leeway=0)", "<strings>|join(<any>)", "<ints>|join(d=',')",
               "<strings>|min", "<strings>|max(case_sensitive=<bool>)", "p.labels[<string>]",
               "<string>|default", "missing|default(boolean=true)", "<string>|d(default_value='-')",
               "'<spec>|<spec>'|format(<any>, <number>)", "'<spec>'|format(<int>)", "'<spec>'|format(<float>)",
               "'<spec>%%'|format(<number>)", "'%(b)s<named>'|format(a=<number>, b=<any>)",
               "'%s-%s'|format(b=1, a=2)", "'%s %s'|format(<any>)", "late_string(<string>)"],
    "bool": ["<number> == <number>", "<number> < <number>", "<int> >= <float>", "<string> < <string>",
             "<string> == <string>", "(<bool> or <int>) == <number>", "(<string> or <number>) != <int>",
             "<string> in <string>", "<number> in <ints>", "(<bool> or 2) in <ints>", "<string> in <strings>",
             "<string> in p.labels", "<number> is even", "<int> is odd", "<number> is divisibleby(<number>)",
             "<any> is defined", "not <any>", "<string>.startswith(<string>)", "<string>.endswith(<string>)",
             "<number> in range(<small>, <small>, <small>)"],
    "ints": ["[<int>, <int>]", "<ints> + <ints>", "<ints>[<int>:<int>]", "<ints>[<small>:]", "<ints>|reverse|list",
             "<ints>|sort(<bool>)", "range(<small>, <small>, <small>)|list", "range(9)[<small>:]|reverse|list",
             "<ints>|select('in', <ints>)|list", "<ints>|batch(2)|map('last')|list"],
    "strings": ["[<string>, <string>, <string>]", "<strings>|sort(<bool>, <bool>)", "<strings>|map('title')|list",
                "<strings>|map('replace', <string>, '+')|list", "<strings>|select|list"],
}

# Each is shown for every i of a long loop, so that the indexes of large values come into use.
IN_A_LOOP = ["p.name[i]", "p.name[i:i + 3]", "p.name[i:]|length", "p.name|truncate(i|abs + 3)|last",
             "i in p.sizes", "i in p.sizes[i:]", "i / 2 in (p.sizes[:i]|reverse|list)", "i in late_sizes",
             "i in p.sizes[5:] + [3, 4]", "(p.sizes + q.sizes)[i]", "p.sizes|sum + i", "p.sizes[:i]|sum",
             "(i|string) in p.tags", "p.labels[i|string]", "(i|string) in p.labels.keys()",
             "(i or 'x') in mixed", "(i|string) in mixed"]


def text(rng, pieces, most):
    return "".join(rng.choices(pieces, k=rng.randint(0, most)))


def conversion(rng):
    return (text(rng, "#0- +", 2) + rng.choice(["", "", "3", "8"]) + rng.choice(["", "", ".", ".2", ".12"])
            + rng.choice("ssddiuoxXeEfFgG"))


def expression(rng, kind, depth):
    if kind == "spec":
        return "%" + conversion(rng)
    if kind == "named":
        return "%(a)" + conversion(rng)
    if kind == "number":
        kind = rng.choice(["int", "float"])
    if kind == "any":
        kind = rng.choice(["int", "float", "string", "bool"])
    if kind in FORMS and depth > 0:
        return "(" + re.sub(r"<(\w+)>", lambda part: expression(rng, part[1], rng.randrange(depth)),
                            rng.choice(FORMS[kind])) + ")"
    if kind == "digits":
        return quoted(rng, text(rng, DIGITS, 4))
    if kind == "string":
        return rng.choice([quoted(rng, text(rng, PIECES, 5))] * 4 + ["''", "p.name", "q.name", "p.tags[1]"])
    return f"({rng.choice(LEAVES[kind])})"


def expression_case(rng):
    product = Writer(rng).product() | {"name": text(rng, PIECES, 12), "id": rng.choice([0, 2**63, 2**64 - 1])}
    return {"page.html": "{{ " + expression(rng, "any", rng.randint(1, 3)) + " }}"}, product


def loop_case(rng):
    numbers = [rng.randint(-90, 90) for _ in range(rng.choice([15, 16, 60]))]
    product = Writer(rng).product() | {
        "name": "".join(rng.choices(PIECES, k=rng.choice([40, 80]))), "sizes": numbers,
        "tags": [str(number) for number in numbers], "labels": {str(number): "v" for number in numbers}}
    page = ("{% set late_sizes = [late_int(7), late_int(8)] + p.sizes %}"
            "{% set mixed = (p.sizes + [0])|map('default', 'x', true)|list + p.tags[:9] %}"
            "{% for i in range(-120, 120) %}"
            + "".join("{{ " + each + " }}," for each in rng.sample(IN_A_LOOP, 5)) + "{% endfor %}")
    return {"page.html": page}, product
