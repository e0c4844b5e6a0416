"""What the collector learns from PyTorch about a finding, with stand-ins on the scripted driver."""

import json
import os
import sys
from pathlib import Path

import pytest
from test_races_support import races

pytest_plugins = ["scripted_driver"]

BACKWARD = """\
import sys, threading
from scripted_streams import *
from scripted_streams import _driver

autograd = library(f"{sys.argv[1]}/libtorch_cpu.so")
autograd.forward.restype = c_void_p
block, nodes = new_block(), []
def other_thread(): autograd.forward()
nodes.append(autograd.forward())
nodes.append(autograd.forward())
(thread := threading.Thread(target=other_thread)).start(); thread.join()
fill(block, new_stream())
driver, context = _driver()
work = driver.cuCtxSetCurrent, context, driver.cuMemsetD8Async, c_uint64(block)
assert autograd.backward(c_void_p(nodes[0]), *work) == 1, "the checker must give back its reference"
"""

PARAMETERS = """\
import sys, types
from scripted_streams import *

class Tensor:
    is_leaf, grad = True, None
    def __init__(self, address): self.data_ptr, self.numel, self.element_size = lambda: address, lambda: SIZE, lambda: 1

class Module:
    def __init__(self, modules=(), parameters=()):
        self._modules, self._parameters = dict(modules), dict(parameters)

class Linear(Module): pass

space = types.SimpleNamespace
distributed = space(is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: 3)
nn = space(Module=Module, Parameter=Tensor)
sys.modules["torch"] = space(Tensor=Tensor, nn=nn, distributed=distributed, _C=space(_has_storage=bool))
weight = Tensor(new_block())
weight.grad = Tensor(new_block())
model = Module({"layers": Module({"0": Linear(parameters={"weight": weight, "bias": None})})})
fill(weight.grad.data_ptr(), new_stream())
fill(weight.grad.data_ptr(), new_stream())
synchronize()
"""


@pytest.fixture
def run(tmp_path, scripted_build, on_scripted_driver):
    def run(source, *arguments):
        (tmp_path / "train.py").write_text(source)
        path = os.pathsep.join([str(Path(__file__).parent), os.getenv("PYTHONPATH", "")])
        program = [*on_scripted_driver, sys.executable, "train.py", *arguments]
        variables = {"SCRIPTED_BUILD": str(scripted_build), "PYTHONPATH": path}
        done = races("--json", "report", "--log", "log", "--", *program, cwd=tmp_path, variables=variables)
        assert "Traceback" not in done.stderr
        assert races("--replay", "log", "--json", "replayed", cwd=tmp_path).returncode == done.returncode == 66
        (finding,), replayed = (
            json.loads((tmp_path / name).read_text())["findings"] for name in ("report", "replayed")
        )
        assert replayed == [finding]
        return finding

    return run


@pytest.mark.parametrize("pointer", ["shared", "intrusive"])
def test_a_backward_kernel_has_its_node_and_the_line_of_its_forward_operator(run, pointer):
    side = run(BACKWARD, pointer)["second"]
    assert (side["node"], side["location"]["line"]) == ("AddmmBackward0", 9)


def test_a_tensor_has_its_parameters_name_and_a_process_its_rank(run):
    finding = run(PARAMETERS)
    assert finding["allocation"]["name"] == "the gradient of the parameter layers.0.weight of a Linear"
    assert finding["ranks"] == [3]
