"""Layouts, blocks, includes, imports and macros that all set and show the same few names."""

from random_pages import Writer

NAMES = ["a", "b", "n"]  # The last is a parameter of the page too.


class ScopeWriter:
    def __init__(self, rng):
        self.rng = rng
        self.files = {}
        self.count = 0
        self.open_macros = 0

    def unique(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def value(self):
        """Each literal differs, so the output shows which {% set %} it came from."""
        own = f"'{self.unique('v')}'"
        return self.rng.choice([own, own, f"late_string({own})", f"{self.rng.choice(NAMES)}|d('?') ~ {own}"])

    def sets(self):
        name = self.rng.choice(NAMES)
        text = f"{{% set {name} = {self.value()} %}}"
        condition = self.rng.choice(["true", "false", "late_int(1)", "late_int(0)"])
        return self.rng.choice([text, text, f"{{% if {condition} %}}{text}{{% endif %}}"])

    def shows(self):
        return "[" + ",".join(f"{{{{ {name}|d('-') }}}}" for name in NAMES) + "]"

    def context(self):
        return self.rng.choice(["", " with context", " with context", " without context"])

    def macro(self, macros, depth):
        name, first, second = self.unique("m"), *self.rng.sample(NAMES, 2)
        arguments = self.rng.choice(["", f"{first}={self.value()}", f"{first}={self.value()}, {second}='d'"])
        self.open_macros += 1
        text = f"{{% macro {name}({arguments}) %}}{self.body(macros, depth)}{{% endmacro %}}"
        self.open_macros -= 1
        macros.append(f"{name}({second}='k')" if "," in arguments else f"{name}()")
        return text

    def imports(self, macros, depth):
        file, inner = self.unique("f") + ".html", []
        self.files[file] = self.sets() + self.macro(inner, depth) + self.rng.choice(["", self.sets()])
        if self.rng.random() < 0.2:
            layout = self.unique("f") + ".html"
            self.files[layout] = self.sets()
            self.files[file] = f"{{% extends '{layout}' %}}" + self.files[file]
        if self.rng.random() < 0.5:
            macros.append(inner[0])
            return f"{{% from '{file}' import {inner[0].split('(')[0]}{self.context()} %}}"
        module = self.unique("i")
        macros.append(f"{module}.{inner[0]}")
        return f"{{% import '{file}' as {module}{self.context()} %}}"

    def declarations(self, macros, depth):
        text = ""
        for _ in range(self.rng.randint(0, 4)):
            kind = self.rng.choice([self.macro, self.imports, None, None] if depth > 0 else [None])
            text += kind(macros, depth - 1) if kind else self.sets()
        return text

    def body(self, macros, depth):
        """Sets come first: the manual lists how Jinja differs for a name that is set further down."""
        rng, macros = self.rng, list(macros)
        text = self.declarations(macros, depth) + self.shows()
        text += "".join(f"{{{{ {call} }}}}" for call in rng.sample(macros, min(len(macros), 2)))
        if depth == 0:
            return text
        kind = rng.choice(["for", "with", "include", None])
        if kind == "include":
            file = self.unique("f") + ".html"
            self.files[file] = self.family(depth - 1) if rng.random() < 0.3 else self.body([], depth - 1)
            # In a macro, Jinja 3.1.2 compiles an include without context wrongly.
            text += f"{{% include '{file}'{'' if self.open_macros else self.context()} %}}"
        elif kind:
            head = {"for": f"in [{self.value()}, 'w']", "with": f"= {self.value()}"}[kind]
            text += f"{{% {kind} {rng.choice(NAMES)} {head} %}}{self.body(macros, depth - 1)}{{% end{kind} %}}"
        return text + self.shows()

    def family(self, depth):
        """A file that extends one or two others. Gives its text."""
        rng, macros = self.rng, []
        tops = [self.declarations(macros, depth) for _ in range(rng.randint(2, 3))]
        text = (tops.pop() + self.shows() + f"{{% block side %}}{self.body(macros, 0)}{{% endblock %}}"
                + f"{{% for {rng.choice(NAMES)} in ['x'] %}}{{% block main{rng.choice(['', ' scoped'])} %}}"
                + self.body(macros, 0) + "{{ self.side() }}{% endblock %}{% endfor %}")
        while tops:
            layout = self.unique("f") + ".html"
            self.files[layout] = text
            text = (f"{{% extends '{layout}' %}}{tops.pop()}{{% block main %}}{self.body(macros, depth)}"
                    + rng.choice(["", "{{ super() }}"]) + "{% endblock %}")
        return text


def scope_case(rng):
    writer = ScopeWriter(rng)
    page = writer.family(2) if rng.random() < 0.7 else writer.body([], 2)
    return writer.files | {"page.html": page}, Writer(rng).product()
