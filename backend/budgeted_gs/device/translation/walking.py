"""Walking a kernel's Python, and telling a `Writer` what it does.

Every call is written out in place, since WGSL cannot pass an array to a function. Tuples and constants therefore exist
only here, and the target sees nothing but scalars.
"""

import ast
import inspect
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from types import FunctionType
from typing import Any

from budgeted_gs.device.translation.values import Kind, Memory, Scalar, Value, is_constant, kind_of
from budgeted_gs.device.translation.writer import Writer

_SYMBOLS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.USub: "-", ast.Invert: "~", ast.Not: "!"},
}


class Call:
    """One call of a function of the kernel language."""

    def __init__(self, writer: Writer, function: Any) -> None:
        self._writer, self._function = writer, function
        self._source, self._changing = _parsed(function)
        self._values: dict[str, Value] = {}
        self._declarations: list[str] = []

    def write(self, arguments: Sequence[Value]) -> Value:
        writer = self._writer
        with writer.aside() as lines:
            for parameter, argument in zip(self._source.args.args, arguments, strict=True):
                self._bind(parameter.arg, argument)
            self._run(self._source.body)
        writer.lines += [*self._declarations, *lines]
        return self._values.get("return")

    def _run(self, statements: list[ast.stmt]) -> None:
        for index, statement in enumerate(statements):
            match statement:
                case ast.If(test, body, otherwise) if _returns(statement):
                    # There is nothing to return from, so what follows moves into the branches.
                    rest = statements[index + 1 :]
                    self._branch(self._value(test), body + rest, otherwise + rest)
                    return
                case ast.Return(value) if value:
                    self._bind("return", self._value(value))
                    return
                case ast.If(test, body, otherwise):
                    self._branch(self._value(test), body, otherwise)
                case ast.Assign([target], value):
                    self._assign(target, self._writer.fixed(self._value(value)))
                case ast.AugAssign(target, operator, value):
                    self._assign(target, self._value(ast.BinOp(target, operator, value)))
                case ast.Expr(value):
                    self._value(value)
                case ast.For(target, items, body, []) if not _returns(statement):
                    self._loop(target, self._value(items), body)
                case ast.While(test, body, []) if not _returns(statement):
                    with self._writer.block("while (true)"):
                        self._branch(self._writer.negate("!", self._value(test)), [ast.Break()], [])
                        self._run(body)
                case ast.Break():
                    self._writer.lines.append("break;")
                case _:
                    raise self._refusal(statement)

    def _branch(self, condition: Value, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        if is_constant(condition):
            return self._run(body if condition else otherwise)
        with self._writer.block(f"if ({self._writer.code(condition, Kind.BOOL)})"):
            self._run(body)
        if otherwise:
            with self._writer.block("else"):
                self._run(otherwise)

    def _loop(self, target: ast.expr, items: slice | range, body: list[ast.stmt]) -> None:
        writer = self._writer
        if isinstance(items, range):  # unrolled
            for item in items:
                self._assign(target, item)
                self._run(body)
            return
        first, end, step = writer.fixed((items.start, items.stop, items.step))
        counter = self._variable("count", writer.cast(first, max(kind_of(first), kind_of(end), Kind.INT)))
        self._copy(counter, first)
        is_left = writer.operate(">" if is_constant(step) and step < 0 else "<", counter, end)
        with writer.block(f"while ({is_left.code})"):
            self._assign(target, counter)
            self._copy(counter, writer.operate("+", counter, step))
            self._run(body)

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._bind(name, value)
            case ast.Tuple(parts):
                for part, element in zip(parts, value, strict=True):
                    self._assign(part, element)
            case ast.Subscript(array, index):
                self._writer.store(self._value(array), self._indices(index), value)
            case ast.Attribute(whole, name):
                row = self._value(whole)
                self._writer.store_field(row, row.record.FIELDS[name], value)
            case _:
                raise self._refusal(target)

    def _bind(self, name: str, value: Value) -> None:
        if name not in self._changing:
            self._values[name] = self._writer.fixed(value)
        else:
            if name not in self._values:
                self._values[name] = self._variable(name.removeprefix("_"), value)
            self._copy(self._values[name], value)

    def _variable(self, name: str, like: Value) -> Value:
        if isinstance(like, tuple):
            return tuple(self._variable(name, element) for element in like)
        variable = Scalar(self._writer.new_name(f"v_{name}"), kind_of(like))
        self._declarations.append(self._writer.declaration(variable.code, variable.kind, None))
        return variable

    def _copy(self, variable: Value, value: Value) -> None:
        if isinstance(variable, tuple):
            for pair in zip(variable, value, strict=True):
                self._copy(*pair)
        elif kind_of(value) > variable.kind:
            raise TypeError(f"{self._function.__name__}: {variable.code} changes its type to {kind_of(value).name}")
        else:
            self._writer.lines.append(f"{variable.code} = {self._writer.code(value, variable.kind)};")

    def _value(self, node: ast.expr) -> Value:
        writer = self._writer
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                scopes = self._values, self._function.__globals__, self._function.__builtins__
                return next(scope[name] for scope in scopes if name in scope)
            case ast.Tuple(elements):
                return tuple(map(self._value, elements))
            case ast.Attribute(whole, name):
                owner = self._value(whole)
                if isinstance(owner, Memory) and owner.record:
                    return writer.load_field(owner, owner.record.FIELDS[name])
                return getattr(owner, name)  # an array's shape, or the number of a record's column
            case ast.Subscript(whole, index):
                container, indices = self._value(whole), self._indices(index)
                return container[indices[0]] if isinstance(container, tuple) else writer.load(container, indices)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return writer.operate(_SYMBOLS[type(operator)], self._value(left), self._value(right))
            case ast.UnaryOp(operator, operand):
                return writer.negate(_SYMBOLS[type(operator)], self._value(operand))
            case ast.IfExp(test, chosen, otherwise):
                return self._either(self._value(test), lambda: self._value(chosen), lambda: self._value(otherwise))
            case ast.BoolOp(operator, [first, *others]):
                rest, is_or = ast.BoolOp(operator, others) if others[1:] else others[0], isinstance(operator, ast.Or)
                is_open = writer.negate("!", self._value(first)) if is_or else self._value(first)
                return self._either(is_open, lambda: writer.cast(self._value(rest), Kind.BOOL), lambda: is_or)
            case ast.Call(name, arguments, []):
                function, values = self._value(name), [writer.fixed(self._value(each)) for each in arguments]
                writer.site, function = node, writer.stand_ins.get(function, function)
                if function in writer.words:
                    return writer.words[function](*values)
                if isinstance(function, FunctionType):
                    return Call(writer, function).write(values)
        raise self._refusal(node)

    def _either(self, condition: Value, chosen: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """Only the side that is taken may read memory."""
        if is_constant(condition):
            return chosen() if condition else otherwise()
        writer, sides = self._writer, []
        condition = writer.fixed(condition)
        for side in chosen, otherwise:
            with writer.aside() as lines:
                sides.append((lines, side()))
        result = writer.select(condition, sides[0][1], sides[1][1])
        if not (sides[0][0] or sides[1][0]):
            return result
        variable = self._variable("either", result)
        for opening, (lines, value) in zip((f"if ({writer.code(condition, Kind.BOOL)})", "else"), sides, strict=True):
            with writer.block(opening):
                writer.lines += lines
                self._copy(variable, value)
        return variable

    def _indices(self, node: ast.expr) -> tuple[Value, ...]:
        return value if isinstance(value := self._value(node), tuple) else (value,)

    def _refusal(self, node: ast.AST) -> SyntaxError:
        return SyntaxError(f"{self._function.__name__}: a kernel cannot say `{ast.unparse(node).splitlines()[0]}`")


@cache
def _parsed(function: Any) -> tuple[ast.FunctionDef, set[str]]:
    """Also the names that need a variable: those that are set twice, or are read outside the block that sets them."""
    (source,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(source, ast.FunctionDef)
    stores, changing = Counter(parameter.arg for parameter in source.args.args), set()
    reads = [node for node in ast.walk(source) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    for name, block in _stores(source.body):
        stores[name] += 1
        span = range(block[0].lineno, (block[-1].end_lineno or 0) + 1)
        if stores[name] > 1 or any(read.id == name and read.lineno not in span for read in reads):
            changing.add(name)
    has_many_returns = sum(isinstance(node, ast.Return) for node in ast.walk(source)) > 1
    return source, changing - {"_"} | ({"return"} if has_many_returns else set())


def _stores(block: list[ast.stmt]) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Each name that is set, with the block in which it then holds."""
    for statement in block:
        scope = statement.body if isinstance(statement, ast.For) else block
        for target in getattr(statement, "targets", None) or filter(None, [getattr(statement, "target", None)]):
            names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
            yield from ((name.id, scope) for name in names if isinstance(name.ctx, ast.Store))
        for inner in getattr(statement, "body", []), getattr(statement, "orelse", []):
            yield from _stores(inner)


def _returns(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return) for node in ast.walk(statement))
