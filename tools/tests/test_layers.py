import tempfile
import unittest
from pathlib import Path

from apus_tools.layers import circle, imports


def circle_among(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"lib.rs": "pub use crate::low::Thing;", **files}.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        return sorted(circle(imports(Path(folder))))


class Layers(unittest.TestCase):
    def test_a_circle_is_found_through_re_exports_groups_and_parents(self):
        found = circle_among(
            {
                "high/part.rs": "use crate::{other::{low, self}, Thing};",
                "low.rs": "fn f() { super::high::g() }",
                "other.rs": "",
            }
        )
        self.assertEqual(found, ["high/part.rs uses Thing", "low.rs uses high"])

    def test_comments_texts_and_unit_tests_import_nothing(self):
        low = '// crate::high\nf("crate::high");\n#[cfg(test)]\nmod tests {\n    use crate::high;\n}\n'
        self.assertEqual(circle_among({"high.rs": "use crate::Thing;", "low.rs": low}), [])
