"""Finds the helper functions in tools' code, and rewrites their calls. Nothing here runs code."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from evolve.tools.programs import ProgramError, function_named, parse
from toolstore import Tool

# A call of a stored tool is no shorter than a helper below this length.
_SHORTEST = 80


@dataclass(frozen=True)
class Helper:
    """A function in a tool's code that could stand alone. It may be the tool's own."""

    tool: Tool
    module: ast.Module
    function: ast.FunctionDef

    @property
    def is_the_tool(self) -> bool:
        return self.function.name == self.tool.name

    @property
    def parameters(self) -> list[str]:
        return [each.arg for each in self.function.args.args if each.arg != "data"]

    @cached_property
    def needs(self) -> list[ast.stmt]:
        """The imports, constants and other helpers that it reaches, in the module's order."""
        reached: list[ast.stmt] = [self.function]
        for statement in reached:
            names = _free(statement)
            reached += [node for node in self.module.body if node not in reached and names & _bound(node)]
        return [node for node in self.module.body if node in reached[1:]]

    @cached_property
    def outline(self) -> str:
        """Equal for helpers that differ only in their names, annotations, docstrings and spacing."""
        function = copy.deepcopy(self.function)
        own = dict.fromkeys([*self.parameters, *_stored(function)])
        names = {name: f"_{place}" for place, name in enumerate(own)}
        body = function.body[int(ast.get_docstring(function) is not None) :]
        for node in (node for statement in body for node in ast.walk(statement)):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = " ".join(node.value.split())
        parts = [*self.needs, *function.args.defaults, *body]
        return "\n".join([str(len(self.parameters)), *map(ast.unparse, parts)])

    def as_tool(self, name: str, description: str) -> str:
        """The code of a tool that does what it does."""
        function = copy.deepcopy(self.function)
        function.name = name
        others = [each for each in function.args.args if each.arg != "data"]
        function.args.args = [ast.arg("data", ast.Name("Data")), *others]
        function.body[: int(ast.get_docstring(function) is not None)] = [ast.Expr(ast.Constant(description))]
        return ast.unparse(ast.Module([*self.needs, function], [])) + "\n"

    def replaced(self, shared: Tool, form: str) -> str:
        """Its tool's code, with a call of `shared` for each use. `form` makes a value of `{rows}`."""
        module, function = copy.deepcopy((self.module, self.function))
        given = [each.arg for each in function.args.args]
        names = dict(zip(self.parameters, (each.name for each in shared.parameters), strict=True))

        class Replacing(ast.NodeTransformer):
            def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
                return None if node is function else self.generic_visit(node)

            def visit_Call(self, node: ast.Call) -> ast.AST:
                self.generic_visit(node)
                if not (isinstance(node.func, ast.Name) and node.func.id == function.name):
                    return node
                passed = dict(zip(given, node.args, strict=False)) | {k.arg: k.value for k in node.keywords}
                if any(isinstance(each, ast.Starred) for each in node.args) or passed.keys() - set(given):
                    raise ProgramError("its arguments are not spelt out")
                spelt = [f"{new}={ast.unparse(passed[old])}" for old, new in names.items() if old in passed]
                call = f"data.call({', '.join([repr(shared.name), *spelt])})"
                return ast.parse(form.replace("{rows}", call), mode="eval").body

        module = Replacing().visit(module)
        main = function_named(module, self.tool.name)
        if function.name in _free(module):
            raise ProgramError("it is passed around as a value")
        if any("data" in _free(node) for node in module.body if node is not main):
            raise ProgramError("it is called where there is no data")
        # What only the helper needed goes with it.
        kept = Helper(self.tool, module, main).needs
        unused = {ast.dump(node) for node in self.needs} - {ast.dump(node) for node in kept}
        module.body = [node for node in module.body if ast.dump(node) not in unused]
        if "pandas." in form:
            module.body.insert(0, ast.Import([ast.alias("pandas")]))
        return ast.unparse(module) + "\n"


def helpers_of(tool: Tool) -> Iterator[Helper]:
    try:
        module = parse(tool.code)
        main = function_named(module, tool.name)
    except (ProgramError, IndexError):
        return
    local = {*_stored(main), *(name for node in main.body for name in _bound(node))}
    local |= {each.arg for each in main.args.args[1:]}
    for node in (*module.body, *main.body):
        if isinstance(node, ast.FunctionDef) and _is_plain(node):
            helper = Helper(tool, module, node)
            stands_alone = main not in helper.needs and (node in module.body or not local & _free(node))
            if stands_alone and len(helper.outline) >= _SHORTEST:
                yield helper


def _is_plain(function: ast.FunctionDef) -> bool:
    given = function.args
    unusual = given.vararg or given.kwarg or given.kwonlyargs or given.posonlyargs or function.decorator_list
    keeps_state = any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(function))
    return not (unusual or keeps_state or function.name in _free(function))


def _stored(tree: ast.AST) -> list[str]:
    return [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _free(tree: ast.AST) -> set[str]:
    """The names that it reads, and that are not its own."""
    read = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return read - {*_stored(tree), *(n.arg for n in ast.walk(tree) if isinstance(n, ast.arg))}


def _bound(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {each.asname or each.name.partition(".")[0] for each in aliases}
    return set(_stored(statement))
