"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "lr_torch"

# From the top. A module may import from its own line and from those below it.
LAYERS = [
    "__main__ train evaluate predict explain",
    "training torchrun model_flags explanations contributions predictions estimator",
    "predictor reader",
    "report",
    "config cli",
    "data",
    "storage file_format atomic devices",
    "summary summary_options",
    "fitting cross_validation gradient_check",
    "solvers",
    "metrics class_curves ranking",
    "objective closed_form",
    "rows splits",
    "features products sparse processes",
    "model options terms errors torch_modes",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    """The package's modules that this one imports, inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}".removeprefix("lr_torch.")
                found.add(whole if whole in MODULES else node.module.removeprefix("lr_torch."))
        elif isinstance(node, ast.Import):
            found |= {alias.name.removeprefix("lr_torch.") for alias in node.names}
    return found & MODULES.keys()


def depth(module):
    return DEPTH[module.partition(".")[0]]


def test_no_import_points_up():
    assert not [
        (module, other) for module in MODULES for other in imports(module) if depth(other) < depth(module)
    ]


def test_no_imports_form_a_cycle():
    assert len(
        list(TopologicalSorter({module: imports(module) for module in MODULES}).static_order())
    ) == len(MODULES)


def test_only_the_gradient_check_uses_the_closed_form():
    assert [module for module in MODULES if "closed_form" in imports(module)] == ["gradient_check"]
