import importlib.metadata
import inspect
import re
import shutil
import subprocess
from pathlib import Path

import driver
import pytest
from result_files import command

import cuda_events


def test_the_command_gives_its_version_and_help():
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="cuda-events")
    assert script.load()([]) == 2
    assert command("--version").stdout == f"cuda-events {importlib.metadata.version('cuda-events')}\n"
    assert command("--help").returncode == 0 and "usage: cuda-events" in command("--help").stdout
    assert command("--nonsense").returncode == 2 and "--nonsense" in command("--nonsense").stderr


def test_it_ships_every_header_and_its_types():
    def files(folder):
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    assert files(Path(cuda_events.get_include())) == files(driver.ROOT / "libcudacxx/include")
    assert Path(cuda_events.__file__).with_name("py.typed").exists()


def dynamic_section(library):
    if not shutil.which("readelf"):
        pytest.skip("it needs readelf")
    listing = subprocess.check_output(["readelf", "-dW", "--dyn-syms", library], text=True)
    assert "(NEEDED)" in listing
    return listing


def test_the_module_links_nothing_of_cuda():
    assert not re.search(r"NEEDED.*libcu|(?m: cu(da)?[A-Z]\w+$)", dynamic_section(cuda_events._native.__file__))


@pytest.fixture
def libraries():
    found = list(Path(cuda_events._native.__file__).parent.glob("*.so"))
    assert len(found) == 4
    return found


def test_no_library_needs_or_exports_any_of_the_cxx_library(libraries):
    for library in libraries:
        assert not re.search(r"libstdc\+\+|GLIBCXX|CXXABI|(?m:\d+ _Z\w+$)", dynamic_section(library)), library.name


def test_no_library_searches_a_folder_of_the_machine_that_built_it(libraries):
    for library in libraries:
        assert not re.search(r"RPATH|RUNPATH", dynamic_section(library)), library.name


def test_only_the_extra_pins_the_sanitizer():
    requirements = [each for each in importlib.metadata.requires("cuda-events") if each.startswith("nvidia")]
    version = importlib.metadata.version("nvidia-cuda-sanitizer-api")
    unpinned = ["nvidia-cuda-cupti<14,>=13", "nvidia-cuda-sanitizer-api"]
    assert requirements == [*unpinned, f'nvidia-cuda-sanitizer-api=={version}; extra == "races"']


def test_every_public_function_class_and_method_has_a_docstring():
    public = [getattr(cuda_events, name) for name in cuda_events.__all__]
    classes = [each for each in public if inspect.isclass(each)]
    members = [member for each in classes for name, member in vars(each).items() if not name.startswith("_")]
    functions = [each for each in public + members if inspect.isfunction(each) or isinstance(each, property)]
    assert [each for each in classes + functions if not each.__doc__] == []
