"""What the public headers declare, a line each, as Clang reads them."""

import json
import re
import subprocess
from pathlib import Path

WRAPPER = "recorded_api"  # a namespace that sets our declarations apart from the standard library's
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
CLASSES = {"CXXRecordDecl", "ClassTemplateSpecializationDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl", "VarTemplateDecl"}
TYPED = {"FieldDecl", "VarDecl", "TypedefDecl", "TypeAliasDecl"}


def header_members(folder: Path, standard: int) -> tuple[set[str], set[str]]:
    """Those of C, and those of C++. Parameters have no names, since callers cannot use them."""
    headers = sorted(folder.glob("*.h"))
    system = re.findall(r"^#include <.*>", "".join(file.read_text() for file in headers), re.M)
    ours = [f'#include "{file}"' for file in headers]
    source = "\n".join([*system, f"namespace {WRAPPER} {{", *ours, "}"])
    options = ["-skip-function-bodies", "-ast-dump=json", f"-ast-dump-filter={WRAPPER}"]
    command = ["clang++-22", f"-std=c++{standard}", "-fsyntax-only", "-xc++", "-"]
    command += [word for option in options for word in ("-Xclang", option)]
    dump = subprocess.check_output(command, input=source, text=True)
    wrapper, _ = json.JSONDecoder().raw_decode(dump.replace(f"{WRAPPER}::", ""))
    c, cpp = set(), set()
    for node in wrapper["inner"]:
        (c if node["kind"] == "LinkageSpecDecl" else cpp).update(_lines(node, ""))
    return c, cpp


def _lines(node, scope):
    kind, name, inner = node["kind"], scope + node.get("name", ""), node.get("inner", [])
    if node.get("isImplicit") or node.get("explicitlyDeleted") or name.endswith("::detail"):
        return
    if kind == "LinkageSpecDecl":
        for child in inner:
            yield from _lines(child, scope)
    elif kind == "NamespaceDecl":
        for child in inner:
            yield from _lines(child, f"{name}::")
    elif kind in TEMPLATES:
        # Its instances follow the pattern.
        pattern = next(child for child in inner if not child["kind"].endswith("ParmDecl"))
        yield from (f"{line} (template)" for line in _lines(pattern, scope))
    elif kind in CLASSES and node.get("completeDefinition"):
        yield from _class_lines(node, name)
    elif kind == "EnumDecl":
        yield from _enum_lines(node, f"{name}::" if "scopedEnumTag" in node else scope)
    elif kind in FUNCTIONS | TYPED and "parentDeclContextId" not in node:
        static = "static " if node.get("storageClass") == "static" else ""
        optional = sum(child["kind"] == "ParmVarDecl" and "init" in child for child in inner)
        suffix = f", the last {optional} optional" if optional else ""
        yield f"{name}: {static}{node['type']['qualType']}{suffix}"


def _class_lines(node, name):
    arguments = [child for child in node["inner"] if child["kind"] == "TemplateArgument"]
    name += "".join(f"<{argument['type']['qualType']}>" for argument in arguments)
    yield f"{name}: class"
    access = "public" if node["tagUsed"] == "struct" else "private"
    for child in node["inner"]:
        if child["kind"] == "AccessSpecDecl":
            access = child["access"]
        elif access == "public":
            yield from _lines(child, f"{name}::")


def _enum_lines(node, scope):
    value = -1
    for constant in node["inner"]:
        if constant["kind"] == "EnumConstantDecl":
            value = next(_values(constant), value + 1)
            yield f"{scope}{constant['name']} = {value}"


def _values(node):
    if node["kind"] == "ConstantExpr":
        yield int(node["value"])
    for child in node.get("inner", []):
        yield from _values(child)
