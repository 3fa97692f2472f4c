"""Makes `import onnxruntime_genai` find the module in our folder `modules`, not GenAI's own.

That way the two wheels share no file, and either can be installed or removed at any time.
tokenmill_genai.pth imports this whenever Python starts, so it uses only what is loaded by then.
"""

import os
import sys

MODULES = os.path.join(os.path.dirname(__file__), "modules")  # noqa: PTH118, PTH120


class _Finder:
    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name != "onnxruntime_genai":
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [MODULES])


TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

sys.meta_path.insert(0, _Finder())
