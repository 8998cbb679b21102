"""Imports point one way."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "lr_torch"

# From the bottom. A file may import from its own line and from those before it.
LAYERS = [
    "errors",
    "model objective closed_form sgd",
    "rows",
    "solvers",
    "gradient_check fitting",
    "storage metrics summary",
    "data",
    "predictor",
    "estimator config report",
    "run",
    "cli",
    "train evaluate predict explain __main__",
]
HEART = ["model", "objective", "closed_form", "sgd"]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    """The package's modules that this one imports."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}".removeprefix("lr_torch.")
                found.add(whole if whole in MODULES else node.module.removeprefix("lr_torch."))
        elif isinstance(node, ast.Import):
            found |= {alias.name.removeprefix("lr_torch.") for alias in node.names}
    return found & MODULES.keys()


def level(module):
    return LEVEL[module.partition(".")[0]]


def test_no_import_points_up():
    assert not [
        (module, other) for module in MODULES for other in imports(module) if level(other) > level(module)
    ]


def test_no_imports_form_a_cycle():
    TopologicalSorter({module: imports(module) for module in MODULES}).prepare()  # raises CycleError


def test_the_package_loads_when_none_of_its_imports_of_itself_is_lazy():
    """A folder's `__init__.py` runs before its files, which can close a cycle that the graph lacks."""
    eager = "sys.set_lazy_imports_filter(lambda importer, name, names: not name.startswith('lr_torch'))"
    command = [sys.executable, "-c", f"import sys; {eager}; import lr_torch"]
    subprocess.run(command, check=True, cwd=PACKAGE.parent)


def test_the_heart_imports_only_torch_and_itself():
    for module in HEART:
        assert imports(module) <= {*HEART, "errors"}
        nodes = ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8")))
        names = [
            name for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) for name in _roots(node)
        ]
        assert set(names) - sys.stdlib_module_names <= {"torch", "lr_torch"}


def _roots(node):
    modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
    return [module.partition(".")[0] for module in modules]


def test_sgd_follows_autograd_and_never_the_closed_form():
    assert not [
        one for one in MODULES if ("stochastic" in one or one == "sgd") and "closed_form" in imports(one)
    ]
