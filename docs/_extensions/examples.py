"""The directive `.. example:: FILE NAME`, which shows the lines of an example between `[NAME]` and `[/NAME]`."""

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.directives.code import LiteralInclude

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("libcudacxx/examples", "python/examples", "races/examples", "test/packaging/consumer")
LANGUAGES = {".cpp": "cpp", ".cu": "cuda", ".py": "python", ".txt": "cmake"}


class Example(LiteralInclude):  # type: ignore[misc]
    arguments: list[str]
    required_arguments = 2

    def run(self) -> object:
        file, name = self.arguments
        start = f"[{name}]\n"
        paths = (Path(folder, file) for folder in FOLDERS if (ROOT / folder / file).exists())
        path = next((each for each in paths if start in (ROOT / each).read_text()), None)
        if path is None:
            raise self.error(f"no example called {file} has a part [{name}]")
        self.arguments = [f"/../{path}"]
        markers = {"start-after": start, "end-before": f"[/{name}]"}
        self.options = {"language": LANGUAGES[path.suffix], "dedent": None, **markers}
        return super().run()


def setup(app: Sphinx) -> None:
    app.add_directive("example", Example)
