"""Small edits of a learner's code. The lower an edit's cost, the likelier the slip it undoes."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from os.path import commonprefix
from typing import Any, NamedTuple

from tdlib.exercises.checking.source import Lines, Place, parsed

# Each row: what `$` is, the cost, the kind, and what to put in its place. Fields: see `_pools`.
# `@` is `$` where it is a sequence: the edit is rejected where `$` is a single number.
# A kind is never shown. That an edit gives the expected results does not prove what the fault was.
TABLE = """
index 1 one   $ + 1; $ - 1
index 2 name  {i}; {k}; -1; 0; {v}[$]; slice(None)
index 2 lacks $ + {i}; $ - {i}; {i} - $; {k} - $; min($, {k}); max($, 0); $, {i}
index 3 name  {i} - {j}; {i} + {j}; {k} - {i}; {v}[$ + 1]; min($, {k} - {i}); {p}; {i}, {j}
value 2 one   $ + 1; $ - 1
value 2 sign  -$; 1 - $
value 2 lacks {r} * $
value 2 name  0; 1
value 2 part  $[::-1]; $[1:]; $[:-1]; $[{i}]
value 1 array np.array(@, dtype=float)
value 3 name  {r}; {x}; np.arange({k})
value 3 test  0 if {c} else $; np.where({c}, 0, $)
value 3 lacks np.sum(@); np.mean(@); np.max(@); min($, {k}); $ ** {i}; $ * gamma ** {i}
value 3 lacks $ + {i}; $ - {i}; $ - {e}
value 3 part  $[0]; $[-1]; $[:, None]; $.T; list($); list($)[::-1]; set($); {v}[$]
value 4 lacks $ * {x}; $ + {x}; $ - {x}; $ / {x}; $ ** ({i} - {j}); $ / {k}
value 4 name  {p}; {e}
value 5 lacks $ + {e}; $ * {e}; $ * gamma ** ({i} - {j}); $ + {r} * {x}
copy  2 array np.array($, dtype=float)
copy  2 name  {x}.copy(); np.zeros(np.shape({x}))
entry 3 name  {x}[{i}]; {e}
method 1 call $()
test  1 sign  not $; ~$
test  2 test  $ and {c}; $ or {c}; $ | {c}; {c}; $ and not {c}
line  3 test  if {c}: $; if not {c}: $
line  3 lacks $, {x}
gap   3 absent return {x}; {x} *= gamma * lam; {v}[{i}] += 1; {i} += 1
gap   5 absent {x} = {r} * {x}; {x} = {y}; {x} = 0 * {x}; if {c}: break; if {c}: {x} = 0 * {x}
"""
REWRITES = [
    row.replace("@", "_require_sequence($)").split(maxsplit=3) for row in TABLE.strip().split("\n")
]
# A word or an operator may have been written for another of its group.
ALIKE = """+ - * / ** @ // ^; < <= > >= == != is; and or & |; = += -= *= /=; min max argmax mean sum
    zeros ones; zeros_like ones_like; states rewards; any all; break continue; if while elif
    True False; triu tril; cumsum cumprod sum; append extend; minimum maximum"""
GROUPS = [group.split() for group in re.split("[;\n]", ALIKE)]
COPY = re.compile(r"[\w.]+\.(copy|astype)\(\w*\)|np\.(array|copy|zeros\w*)\([^\[]*\)")
Option = tuple[int, str, str]  # a cost, a kind and the new text


class Edit(NamedTuple):
    cost: int
    kind: str
    place: Place
    lines: Lines


class Editor:
    """`solution` lends its phrases. `own_names` gives the learner's name for each argument."""

    def __init__(self, lines: Lines, solution: str, own_names: dict[str, str]) -> None:
        # Written out again, the code has one statement to a line, whatever its layout was.
        before = parsed(lines)
        texts = ast.unparse(before).split("\n")
        self.tree: Any = ast.parse("\n".join(texts))
        pairs: Any = zip(ast.walk(before), ast.walk(self.tree), strict=False)
        self.places = {new: lines[n.lineno - 1][1] for n, new in pairs if hasattr(n, "lineno")}
        starts = {node.lineno - 1: place for node, place in reversed(self.places.items())}
        self.lines = [(text, starts.get(k, lines[0][1])) for k, text in enumerate(texts)]
        self.own_names, self.phrases = own_names, _phrases(solution, own_names)

    def edits(self, cost: int) -> Iterator[Edit]:
        for function in self.tree.body:
            sites = [site for statement in function.body for site in _sites(statement, "value")]
            pools = self._pools(function, sites)
            stored = {
                node.value
                for node in ast.walk(function)
                if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            }
            table: dict[str, list[Option]] = {role: [] for role, *_ in REWRITES}
            for role, _, kind, templates in (row for row in REWRITES if row[1] == str(cost)):
                table[role] += [(cost, kind, text) for text in self._fill(templates, pools)]
            for node, role, text in sites:
                line = self.lines[node.lineno - 1][0].encode()
                left, right = line[: node.col_offset].decode(), line[node.end_col_offset :].decode()
                options = table["copy" if COPY.fullmatch(text) else role]
                options = options + table["entry"] * isinstance(node, ast.Subscript)
                options += table["method"] * isinstance(node, ast.Attribute)
                if node in stored:  # An assignment to a temporary array would have no effect.
                    options = [option for option in options if option[1] == "name"]
                for _, kind, new in options + [o for o in _of_parts(node, pools) if o[0] == cost]:
                    whole = f"{left}({new.replace('$', f'({text})')}){right}"
                    yield self._edit(cost, kind, node, whole)
            yield from self._of_statements(function, pools, table, cost)

    def _edit(self, cost: int, kind: str, node: Any, text: str) -> Edit:
        k, place = node.lineno - 1, self.places[node]
        return Edit(
            cost, kind, place, [*self.lines[:k], (text, self.lines[k][1]), *self.lines[k + 1 :]]
        )

    def _fill(self, templates: str, pools: dict[str, list[str]]) -> Iterator[str]:
        for template in templates.split("; "):
            template = re.sub(r"(?<![.{])\b\w+", lambda w: self.own_names.get(w[0], w[0]), template)
            fields = _once(re.findall(r"{(\w)}", template))
            for choice in product(*(pools[field] for field in fields)):
                yield template.format_map(dict(zip(fields, choice, strict=True)))

    def _pools(self, function: Any, sites: list[tuple[Any, str, str]]) -> dict[str, list[str]]:
        nodes: list[Any] = list(ast.walk(function))
        names = [n.arg for n in nodes if isinstance(n, ast.arg)]
        names += [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        tables = _once(ast.unparse(n.value) for n in nodes if isinstance(n, ast.Subscript))
        indices = _once(t for _, role, t in sites if role == "index" and t in {*names} - {*tables})
        phrases = [text for phrase in self.phrases for text in self._fill(phrase, {"i": indices})]
        rates = self._fill("gamma; lam; alpha; (gamma * lam); (1 - lam); (1 - alpha)", {})
        lengths = [*phrases, *(text for *_, text in sites), *(f"len({t})" for t in tables[:2])]
        tests = [text for _, role, text in sites if role == "test"]
        tests += [p for p in phrases if re.match(r"[^(]*(==|terminated|truncated)", p)]
        return {
            **dict.fromkeys("xy", _once(name for name in names if name not in indices)),
            **dict.fromkeys("ij", indices),
            "v": _once(tables + [p for p in phrases if p.endswith(".states")]),
            "r": [rate for rate in rates if {*re.findall(r"[^\W\d]\w*", rate)} <= {*names}],
            "k": _once(text for text in lengths if re.fullmatch(r"len\([\w.]+\)( - 1)?", text)),
            "c": _once(f"({test})" for test in tests),
            "e": _once(text for node, _, text in sites if isinstance(node, ast.Subscript)),
            "p": _once(phrases),
        }

    def _of_statements(self, function: Any, pools: Any, table: Any, cost: int) -> Iterator[Edit]:
        lines, statements = self.lines, [n for n in ast.walk(function) if isinstance(n, ast.stmt)]
        gaps = _once(
            (k, s.col_offset) for s in statements[1:] for k in (s.lineno - 1, s.end_lineno)
        )
        for node in statements[1:]:
            start, end, place = node.lineno - 1, node.end_lineno or 0, self.places[node]
            line, margin = lines[start][0], " " * node.col_offset
            own = [n for n in self.places if n.lineno == node.lineno]
            for price, kind, text in table["line"] + [*_of_line(line.strip(), pools)]:
                if price == cost:
                    text = margin + text.replace("$", line.strip())
                    column = len(commonprefix([line, text]))  # noqa: RUF071
                    inside = [n for n in own if n.col_offset <= column < n.end_col_offset]
                    yield self._edit(cost, kind, [node, *inside][-1], text)
            rest = [*lines[:start], *[("", place)] * (end - start), *lines[end:]]
            for gap, depth in gaps if cost == 2 else ():
                block = [(" " * depth + text[len(margin) :], at) for text, at in lines[start:end]]
                yield Edit(2, "moved", place, rest[:gap] + block + rest[gap:])
        if cost == 2:
            yield from self._delete_statements(function)
        for (_, kind, text), (gap, depth) in product(table["gap"], gaps):
            place = lines[gap - 1][1]
            yield Edit(cost, kind, place, [*lines[:gap], (" " * depth + text, place), *lines[gap:]])

    def _delete_statements(self, function: ast.FunctionDef) -> Iterator[Edit]:
        """Delete each statement. An `if` around a single statement goes with that statement."""
        for parent in ast.walk(function):
            for block in (getattr(parent, "body", None), getattr(parent, "orelse", None)):
                if not isinstance(block, list) or _is_guarded_statement(parent):
                    continue
                for node in block:
                    statement = node
                    while _is_guarded_statement(statement):
                        statement = statement.body[0]
                    place = self.places[statement]
                    filler = [(" " * node.col_offset + "pass", place)] if len(block) == 1 else []
                    lines = [
                        *self.lines[: node.lineno - 1],
                        *filler,
                        *self.lines[node.end_lineno :],
                    ]
                    is_compound = hasattr(statement, "body")
                    yield Edit(2, "extra" if is_compound else "deleted", place, lines)


def _is_guarded_statement(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and len(node.body) == 1 and not node.orelse


def _once(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _sites(node: Any, role: str) -> Iterator[tuple[Any, str, str]]:
    """Each expression that is read, whether it is an index, a test or a value, and its text."""
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if name in ("print", "display") or isinstance(node, ast.JoinedStr | ast.Assert | ast.Raise):
        return
    is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", 0), ast.Store)
    if is_read and not isinstance(node, ast.Slice | ast.Starred):
        yield (
            node,
            "test" if isinstance(node, ast.Compare | ast.BoolOp) else role,
            ast.unparse(node),
        )
    joins = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Slice | ast.Tuple)
    for field, value in ast.iter_fields(node):
        inner = role if joins or name in ("min", "max") else "value"
        inner = "test" if field == "test" or isinstance(node, ast.BoolOp) else inner
        power = field == "right" and isinstance(node.op, ast.Pow)
        if field == "slice" or power or name.endswith("range") or isinstance(node, ast.Compare):
            inner = "index"
        for child in value if isinstance(value, list) else [value]:
            child = getattr(child, "value", None) if field == "func" else child
            copied = inner == "value" and COPY.fullmatch(ast.unparse(node)) and "zeros" not in name
            if isinstance(child, ast.AST) and getattr(child, "id", "") not in ("np", "td", "ep"):
                yield from _sites(child, "copy" if name and copied else inner)


def _of_parts(node: Any, pools: dict[str, list[str]]) -> Iterator[Option]:
    """Rewrites of an expression that use its own parts."""
    parts = list(ast.iter_child_nodes(getattr(node, "func", node)))
    parts += getattr(node, "args", []) if isinstance(node, ast.Call) else []
    yield from ((1, "extra", ast.unparse(part)) for part in parts if isinstance(part, ast.expr))
    if isinstance(node, ast.Name | ast.Constant | ast.Attribute | ast.Subscript):
        yield from ((2 - isinstance(node, ast.Name), "name", x) for x in pools["x"] + pools["i"])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        yield 1, "order", f"{node.func.id}[{', '.join(map(ast.unparse, node.args))}]"
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        sequence = ast.unparse(node.value)
        yield from ((2, "part", f"({sequence})[{part}]") for part in (":-1", "1:", "::-1"))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        yield 1, "negation", f"not ({ast.unparse(node.operand)})"
        yield 2, "negation", f"np.logical_not({ast.unparse(node.operand)})"
    if isinstance(node, ast.Name):
        yield from ((3, "lacks", f"$ - {v}[{i}]") for v in pools["v"] for i in pools["i"])
    slots = node.args if isinstance(node, ast.Call) else getattr(node, "elts", [])
    for a, b in combinations(range(len(slots)), 2):
        slots[a], slots[b] = slots[b], slots[a]
        swapped = ast.unparse(node)
        slots[a], slots[b] = slots[b], slots[a]
        yield 1, "order", swapped
    if isinstance(node, ast.BinOp):
        yield 1, "order", ast.unparse(ast.BinOp(node.right, node.op, node.left))
        yield 2, "sign", f"np.outer({ast.unparse(node.left)}, {ast.unparse(node.right)})"
        for terms in (_terms(node, depth) for depth in (2, 3, 9)):
            for a, b in combinations(range(0, len(terms), 2), 2):
                yield (
                    1,
                    "order",
                    " ".join([*terms[:a], "(", *terms[a : b + 1], ")", *terms[b + 1 :]]),
                )


def _terms(node: Any, depth: int) -> list[str]:
    """Operands and operators in turn, with the brackets taken away to this depth."""
    if not depth or not isinstance(node, ast.BinOp):
        return [f"({ast.unparse(node)})"]
    sign = ast.unparse(ast.BinOp(ast.Name(""), node.op, ast.Name("")))
    return [*_terms(node.left, depth - 1), sign, *_terms(node.right, depth - 1)]


def _of_line(line: str, pools: dict[str, list[str]]) -> Iterator[Option]:
    for word in re.finditer(r"\w+|(?<= )[-+*/@^<>=!&|]+(?= )", line):
        for new in (new for group in GROUPS if word[0] in group for new in group):
            kind = "name" if new.isalpha() else "store" if new in ("=", "+=") else "sign"
            yield 1, kind, line[: word.start()] + new + line[word.end() :]
    for old, new in [*product(pools["x"], repeat=2), *product(pools["i"], repeat=2)]:
        words = re.split(r"([\w.]+)", line)
        yield 2, "order", "".join({old: new, new: old}.get(word, word) for word in words)
        yield from ((2, "name", re.sub(rf"(?<![\w.]){old}\b", new, line, count=n)) for n in (0, 1))
    yield 2, "name", re.sub(r"\b(state|action)\b", r"next_\1", line)
    yield 2, "name", re.sub(r"\bnext_(state|action)\b", r"\1", line)
    yield 1, "array", re.sub(r"\[\[\]\] \* (.*)", r"[[] for _ in range(\1)]", line)
    yield 1, "array", re.sub(r"^(\w+) = (\w+) = (.*)", r"\1 = \3; \2 = \3", line)
    for index in re.findall(r"\[[^][]*\]", line):
        yield from ((2, "extra", line.replace(index, "", count)) for count in (-1, 1))
    if update := re.fullmatch(r"([\w, ]+?|\w+\[.*?\]) ([-+*/]?)= (.*)", line):
        target, sign, value = update.groups()
        yield 1, "store", f"{target} = {target} {sign or '+'} ({value})"
        yield 2, "store", f"np.add.at({target[:-1].replace('[', ', ', 1)}, {value})"
        for index in [*pools["i"], *map(", ".join, product(pools["i"], repeat=2))]:
            yield 2, "part", f"{target}[{index}] {sign}= {value}"
    else:
        yield from (
            (1, "store", f"{x} {line}") for x in ["return", *(f"{x} =" for x in pools["x"])]
        )
    yield from ((2, "lacks", line.replace("range(", f"range({i}, ", 1)) for i in pools["i"])


def _phrases(solution: str, arguments: Iterable[str]) -> list[str]:
    """The solution's expressions that need only the arguments and one index, written `{i}`."""
    known, found = {*arguments, "np", "len", "min", "max", "range"}, []
    for node, _, text in _sites(ast.parse(solution), "value"):
        others = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - known
        if others in ({"t"}, {"k"}, set()) and not re.search(r"^\w*$|['{;]", text):
            found.append(re.sub(rf"\b{others.pop()}\b", "{i}", text) if others else text)
    for flag in (flag for flag in ("terminated", "truncated") if flag in known):
        found += [flag, flag + "[{i}]"]
    if "ep" in known:
        found += [f"ep.terminated and {{i}} == len(ep){less}" for less in ("", " - 1")]
    return _once(found)
