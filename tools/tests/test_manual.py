import unittest

from apus_tools import ROOT
from apus_tools.manual import pages, transcript, walks

PAGE = """\
Text.

    indented

1. A step,
    continued.

       in a list

   ```sh
   fenced

   twice
   ```

<!-- not run: it takes a day -->
```sh
marked
```

```toml
data = 1
```

```zsh
unknown
```
"""


class Pages(unittest.TestCase):
    def test_every_block_must_run_unless_it_is_data_or_marked(self):
        blocks = [part for part in pages.parts("page", PAGE) if isinstance(part, pages.Block)]
        to_run = [block.text for block in blocks if block.must_run]
        self.assertEqual(to_run, ["indented\n", "in a list\n", "fenced\n\ntwice\n", "unknown\n"])

    def test_every_page_with_commands_has_a_walk(self):
        walked = {walk.page for walk in walks.load().values()}
        others = [page for page in pages.every_page() if page not in walked]
        self.assertEqual([it.place for page in others for it in pages.blocks(page) if it.must_run], [])

    def test_the_readme_lists_every_page(self):
        readme = (ROOT / "README.md").read_text()
        self.assertEqual([page for page in pages.every_page() if f"({page})" not in readme], ["README.md"])

    def test_every_link_leads_somewhere(self):
        broken = [(page, link) for page in pages.every_page() for link in pages.broken_links(ROOT / page)]
        self.assertEqual(broken, [])


class Transcripts(unittest.TestCase):
    def test_a_command_goes_on_until_the_shell_has_all_of_it(self):
        block = "$ a \\\n  b\nout\n$ c 'x\ny'  # fails\n$ cat <<END\n$ d\nEND\nmore\n"
        self.assertEqual(
            [(it.text, it.shown, it.should_fail) for it in transcript.commands(block)],
            [
                ("a \\\n  b\n", "out\n", False),
                ("c 'x\ny'  # fails\n", "", True),
                ("cat <<END\n$ d\nEND\n", "more\n", False),
            ],
        )

    def test_only_spacing_times_random_values_and_elisions_may_differ(self):
        shown = f"KEY  {'a' * 32}\n...\nmade 2030-01-07 by …\n"
        actual = f"50%\rKEY {'b' * 32}\none\ntwo\nmade 2026-12-31 by ann\n"
        self.assertEqual(transcript.compare(shown, actual), {"a" * 32: "b" * 32})
        for wrong in [
            actual + "more\n",
            actual.replace("made", "lost"),
            actual.replace("b" * 32, "none"),
            "",
        ]:
            self.assertIsNone(transcript.compare(shown, wrong))
        self.assertIsNone(transcript.compare("", "a warning\n"))
