"""Whole pages of every statement, with expressions that cannot fail."""

import json

WORDS = ["", "tea", "Earl grey", "ÉCLAIR é", " a-b (c) ", "<b>&\"'", "12", "-3.5", "x y z w v u t s",
         "ΟΔΟΣ ΟΣ", "\ufb01n\u00a0straße", "\u3000İı ǆ\u2003", "😀 e\u0301"]

# For each type, the forms of its expressions. A word in angle brackets is an expression of that type.
FORMS = {
    "int": ["<int> + <int>", "<int> - <int> * <int>", "<int> // <divisor>", "<int> % <divisor>",
            "-<int>", "<int>|abs", "<string>|length", "<ints>|sum", "<strings>|count", "<float>|int",
            "<string>|int(7)", "<int> or <int>", "<int> and <int>", "<product>.stock",
            "<product>['price'].cents", "<ints>[<int>]|default(<int>)", "<ints>|max|d(0)",
            "<ints>|min|d(1)", "<products>|sum(attribute='price.cents')", "late_int(<int>)",
            "<product>.discount|default(-1)", "<product>.labels|length"],
    "float": ["<int> / <divisor>", "<float> * <int>", "<float> - <float>", "<float> // <divisor>",
              "<float> % <divisor>", "<float>|round", "<float>|round(1, 'floor')", "<int>|float",
              "<float>|round(precision=2)", "<float>|round(0, 'ceil')", "<product>.weight",
              "<string>|float", "<float>|abs"],
    "string": ["<string> ~ <int> ~ <bool>", "<string> + <string>", "<string>|upper", "<string>|lower",
               "<string>|title", "<string>|capitalize", "<string>|trim", "<float>|string",
               "<string>|replace('a', <string>)", "<string>|truncate(6)", "<string>[<int>:]",
               "<string>|truncate(5, true, '…', leeway=0)", "<string>[:<int>]", "<ints>|join(', ')",
               "<strings>|join", "<products>|join('/', attribute='name')", "<string> or <string>",
               "<string>|default('no', true)", "<strings>|first|d('')", "<strings>|last|d('')",
               "<string>[<int>]|d('?')", "'%05.2f%% %3d %-4s|'|format(<float>, <int>, <string>)",
               "<product>.name", "<product>.labels[<string>]|d('')", "late_string(<string>)",
               "<strings>|max|d('')", "<product>.state|lower"],
    "bool": ["<int> < <int>", "<float> >= <int>", "<string> == <string>", "<string> <= <string>",
             "<int> != <int>", "not <string>", "not <ints>", "<bool> and <bool> or <bool>",
             "<string> in <string>", "<int> not in <ints>", "<string> in <product>.labels",
             "<int> is even", "<int> is not odd", "<int> is divisibleby 3", "<ints>[<int>] is defined",
             "<string>.startswith(<string>)", "<string>.endswith('a')", "<product>.organic",
             "<product>.discount is undefined", "<product>.state == 'DRAFT'"],
    "ints": ["[<int>, <int>]", "<ints> + <ints>", "<ints>[1:<int>]", "<ints>|sort(reverse=true)",
             "<ints>|reverse|list", "range(<int> % 4)|list", "range(5, <int> % 5, -2)|list",
             "<product>.sizes", "<products>|map(attribute='stock')|list", "<ints>|select('odd')|list",
             "<ints>|reject('gt', <int>)|list", "<ints>|batch(2)|map('sum')|list"],
    "strings": ["[<string>, <string>]", "<strings>|sort", "<strings>|sort(case_sensitive=true)",
                "<product>.tags", "<strings>|map('upper')|list", "<product>.labels.keys()|list",
                "<product>.labels.values()|list", "<strings>|select|list"],
    "product": ["late_product(<product>)"],
    "products": ["<product>.parts", "[<product>, <product>]", "<products>|sort(attribute='name')",
                 "<products>|selectattr('organic')|list",
                 "<products>|rejectattr('stock', 'equalto', 0)|list"],
}
SCALARS = ["int", "float", "string", "bool"]
PARAMS = {"p": "product", "q": "product", "n": "int"}


def quoted(rng, text):
    """A literal, with its characters as they are or as escapes."""
    return json.dumps(text, ensure_ascii=max(text, default="") <= "\uffff" and rng.random() < 0.5)


def inherit(scope):
    return scope | {"inherited": list(scope)}


class Writer:
    """Writes the files of one case."""

    def __init__(self, rng):
        self.rng = rng
        self.files = {}
        self.names = 0

    def product(self, depth=0):
        rng = self.rng
        product = {
            "name": rng.choice(WORDS), "stock": rng.randint(-3, 9), "organic": rng.random() < 0.5,
            "weight": rng.choice([0.0, 2.5, -0.125, 2.675, 1e-5, 1234.5]),
            "state": rng.choice(["DRAFT", "ON_SALE"]), "price": {"cents": rng.randint(0, 999)},
            "tags": rng.sample(WORDS, rng.randint(0, 3)),
            "sizes": [rng.randint(-5, 20) for _ in range(rng.randint(0, 4))],
            "labels": {key: rng.choice(WORDS) for key in sorted(rng.sample(WORDS, rng.choice([2, 9])))},
            "parts": [self.product(1) for _ in range(0 if depth else rng.randint(0, 3))]}
        return product | ({"discount": rng.randint(0, 2)} if rng.random() < 0.5 else {})

    def leaf(self, kind, scope):
        rng = self.rng
        variables = [name for name, its in scope.items() if its == kind]
        if variables and (kind == "product" or rng.random() < 0.6):
            return rng.choice(variables)
        return {"int": str(rng.randint(0, 12)), "divisor": rng.choice(["1", "3", "-4", "7"]),
                "float": rng.choice(["0.5", "1.25", "3e2", "0.1"]), "bool": rng.choice(["true", "False"]),
                "string": quoted(rng, rng.choice(WORDS)),
                "ints": "p.sizes", "strings": "q.tags", "products": "q.parts"}[kind]

    def expression(self, kind, scope, depth=3):
        rng = self.rng
        if kind == "divisor" or depth == 0 or rng.random() < 0.25:
            return self.leaf(kind, scope)
        form = rng.choice(FORMS[kind] + [f"<{kind}> if <bool> else <{kind}>"])
        for other in [*FORMS, "divisor"]:
            while f"<{other}>" in form:
                form = form.replace(f"<{other}>", f"({self.expression(other, scope, depth - 1)})", 1)
        return form

    def arithmetic(self, scope):
        """With no brackets, so that precedence decides."""
        text = self.leaf("int", scope)
        for _ in range(self.rng.randint(1, 4)):
            text += self.rng.choice([" + ", " - ", " * ", " // ", " % ", " or ", " and ", " * -"])
            text += self.rng.choice(["2", "3", "5|abs", "7"])
        return text

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def tag(self, text, marks="%%"):
        signs = ["", "", "", "-"]
        return f"{{{marks[0]}{self.rng.choice(signs)} {text} {self.rng.choice(signs)}{marks[1]}}}"

    def show(self, text):
        return self.tag(text, "{}")

    def body(self, scope, depth):
        return "".join(self.statement(scope, depth) for _ in range(self.rng.randint(1, 4)))

    def statement(self, scope, depth):
        rng = self.rng
        simple = [self.text, self.output, self.output, self.output, self.assignment, self.element]
        nested = [self.branches, self.branches, self.loop, self.loop, self.include, self.with_block]
        return rng.choice(simple + (nested if depth > 0 else []))(scope, depth - 1)

    def text(self, *_):
        return self.rng.choice([" ", "\n", "\u00a0\v\u2028", " a \r\n\t", "<p>b</p>", "é } %", self.tag("{{ c", "##"),
                                self.tag("raw") + " {{ d }} {% e %} " + self.tag("endraw")])

    def output(self, scope, _):
        rng = self.rng
        if "macros" in scope and rng.random() < 0.2:
            arguments = [self.expression("int", scope), *rng.choice(
                [[], [self.expression("string", scope)], ["b=" + self.expression("string", scope)]])]
            return self.show(f"{rng.choice(['local', 'file.shared', 'renamed'])}({', '.join(arguments)})")
        return self.show(rng.choice([
            self.arithmetic(scope), self.expression("string", scope) + " if n > 2",
            *(self.expression(kind, scope) for kind in SCALARS)]))

    def element(self, scope, _):
        title, hidden = self.show(self.expression("string", scope)), self.expression("bool", scope)
        return f'<i title="{title}"{{% if ({hidden}) %}} hidden{{% endif %}}>'

    def assignment(self, scope, _):
        """A name always has one type, and is set before any use."""
        # If a block or an included file sets an inherited name, Jinja hides it from earlier loops.
        own = [name for name in scope if name.startswith("v") and name not in scope.get("inherited", [])]
        if own and self.rng.random() < 0.5:
            name = self.rng.choice(own)
            return self.tag(f"set {name} = {self.expression(scope[name], scope)}")
        name, kind = self.name(), self.rng.choice(list(FORMS))
        text = self.tag(f"set {name} = {self.expression(kind, scope)}")
        scope[name] = kind
        return text

    def branches(self, scope, depth):
        text = ""
        for word in ["if", *self.rng.choice([[], ["else"], ["elif"], ["elif", "elif", "else"]])]:
            condition = "" if word == "else" else self.expression(self.rng.choice(list(FORMS)), scope)
            text += self.tag(f"{word} ({condition})" if condition else word) + self.body(dict(scope), depth)
        return text + self.tag("endif")

    def loop(self, scope, depth):
        rng, inner, name = self.rng, dict(scope), self.name()
        if rng.random() < 0.2:
            value = self.name()
            head = f"{name}, {value} in ({self.expression('product', scope)}).labels.items()"
            inner |= {name: "string", value: "string"}
        else:
            inner[name] = rng.choice(["int", "string", "product"])
            head = f"{name} in ({self.expression(inner[name] + 's', scope)})"
        if rng.random() < 0.3:
            head += f" if {self.expression('bool', inner)}"
        text = self.tag(f"for {head}") + self.show("loop." + rng.choice(
            ["index", "index0", "revindex", "revindex0", "first", "last", "length", "cycle('a', 'b')"]))
        text += self.body(inner, depth)
        if rng.random() < 0.3:
            text += self.tag("else") + self.body(dict(scope), depth)
        return text + self.tag("endfor")

    def with_block(self, scope, depth):
        name = self.name()
        return (self.tag(f"with {name} = {self.expression('int', scope)}")
                + self.body(scope | {name: "int"}, depth) + self.tag("endwith"))

    def include(self, scope, depth):
        name = f"parts/{self.name()}.html"
        self.files[name] = self.body(inherit({k: v for k, v in scope.items() if k != "macros"}), depth)
        return self.tag(f"include '{name}'")

    def macro(self, name):
        body = self.body(PARAMS | {"a": "int", "b": "string"}, 1)
        return self.tag(f"macro {name}(a, b='#' ~ a)") + body + self.tag("endmacro")

    def block(self, name, scope, has_super):
        calls_super = has_super and self.rng.random() < 0.6
        return (self.tag(f"block {name}") + self.body(inherit(scope), 2)
                + (self.show("super()") if calls_super else "") + self.tag("endblock"))

    def page(self):
        self.files["macros.html"] = self.macro("shared")
        top = (self.macro("local") + "{% import 'macros.html' as file with context %}"
               "{% from 'macros.html' import shared as renamed with context %}")
        scope = PARAMS | {"macros": None}
        if self.rng.random() < 0.6:
            return top + self.body(scope, 3)
        self.files["base.html"] = "".join(
            self.text() + self.block(name, PARAMS, False) for name in "abc") + self.show("self.a()")
        self.files["middle.html"] = "{% extends 'base.html' %}\n" + self.block("b", PARAMS, True)
        top += self.assignment(scope, 0)
        return ("{% extends 'middle.html' %}\n" + top
                + "\n".join(self.block(name, scope, True) for name in "ab"))


def page_case(rng):
    writer = Writer(rng)
    product = writer.product()
    writer.files["page.html"] = writer.page()
    return writer.files, product
