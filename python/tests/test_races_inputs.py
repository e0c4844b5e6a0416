"""What the collector reads from machine code about the inputs to a kernel's footprint."""

import subprocess

import pytest

pytest_plugins = ["scripted_driver"]

OUT, IN, KEYS, SIZE, X = "01234"

# For each kernel of races/test/scripted/inputs: the arguments that decide its footprint, and those whose data does.
INPUTS = {
    "scales": (OUT + IN + SIZE, ""),
    "divides": (OUT + IN + KEYS + SIZE, ""),
    "asserts": (OUT + KEYS, ""),
    "sums_in_shared_memory": (OUT + IN, ""),
    "saves_rarely": (OUT + IN + X, ""),
    "gathers": (OUT + IN + KEYS, KEYS),
    "stores_if_positive": (OUT + IN, IN),
    "loads_length": (OUT + IN + KEYS + SIZE, KEYS),
    "scatters_through_shared_memory": (OUT + KEYS, KEYS),
    "scatters_through_shuffle": (OUT + KEYS, KEYS),
    "scatters_through_stack": (OUT + KEYS + SIZE, KEYS),
    "scatters_through_call": (OUT + IN + KEYS + SIZE, KEYS),
    "scatters_by_count": (OUT + IN, IN),
    "scatters_by_loop": (OUT + IN, IN),
    "appends": (OUT + KEYS, KEYS),
    "counts_in_shared_memory": (OUT + KEYS, KEYS),
    "masks_through_shared_memory": (OUT + KEYS, KEYS),
    "scatters_through_pointer_to_stack": (OUT + KEYS + SIZE, KEYS),
    "takes_dirty_flags": (OUT + KEYS, KEYS),
    "finishes_in_last_block": (OUT + IN + KEYS, ""),
    "gathers_for_cudnn": (OUT + IN + KEYS, KEYS),
    "draws": (OUT + SIZE + X, ""),
    "follows_clock": ("*" + OUT + IN + KEYS + SIZE + X, "*"),
}


@pytest.fixture(params=[75, 80, 90, 100, 120])
def kernels(request, scripted_build):
    command = [scripted_build / "print_inputs", scripted_build / f"inputs_{request.param}.cubin"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {name: words for name, *words in (line.split(",") for line in lines)}


def test_the_code_tells_which_arguments_and_data_decide_a_footprint(kernels):
    assert {name: (scalars, data) for name, (scalars, data, *_) in kernels.items()} == INPUTS


def test_the_code_tells_through_which_pointers_it_stores(kernels):
    pointers = {name: set(outputs) & {OUT, IN, KEYS} for name, (*_, outputs, _) in kernels.items()}
    with_atomics = ["appends", "takes_dirty_flags", "finishes_in_last_block"]
    assert pointers == {name: {OUT, KEYS} if name in with_atomics else {OUT} for name in INPUTS}


def test_the_code_tells_which_pointers_data_leaves_alone(kernels):
    targets = {name: set(words[2]) - {SIZE, X} for name, words in kernels.items() if words[2]}
    others = {"gathers": {IN}, "gathers_for_cudnn": {IN}, "loads_length": {OUT, IN}, "follows_clock": {"*"}}
    assert targets == {name: others.get(name, {OUT}) for name, (_, data) in INPUTS.items() if data}


def test_a_word_that_is_an_address_as_it_stands_is_told_from_an_index(kernels, request):
    addresses = {name: words[-1] for name, words in kernels.items() if SIZE in words[-1]}
    assert addresses == ({} if request.node.callspec.params["kernels"] == 75 else {"draws": SIZE})
