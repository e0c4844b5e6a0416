"""What `report` and the gate make of the kernels that results list."""

import pytest
from result_files import measurement, row, runs, save


def side(name, time, **kernels):
    listed = [{"name": key, "count": count, "time_ns": total} for key, (count, total) in kernels.items()]
    return runs(name, time=time, **({"kernels": listed} if kernels else {}))


OLD = side("a", 50_000, gemm=(1, 40_000), relu=(2, 10_000))


def test_the_report_lists_the_kernels_by_share(cli, tmp_path):
    text = cli("report", save(tmp_path / "a", OLD)).stdout
    assert row(text, "80.0%").endswith("1 gemm")
    assert row(text, "20.0%").endswith("2 relu")
    assert text.index("gemm") < text.index("relu")


def test_a_long_name_keeps_its_operation(cli, tmp_path):
    functor = (
        "at::native::{}_kernel_cuda(at::TensorIteratorBase&)::{{lambda()#2}}::operator()() const::{{lambda(float)#1}}"
    )
    name = f"void at::native::vectorized_elementwise_kernel<4, {functor}, std::array<char*, 2ul> >(int)"
    kernels = {name.format("sin"): (1, 30_000), name.format("cos"): (1, 20_000)}
    text = cli("report", save(tmp_path / "a", side("a", 50_000, **kernels))).stdout
    assert row(text, "60.0%").endswith("vectorized_elementwise_kernel<...sin_kernel_cuda...>")
    assert row(text, "40.0%").endswith("vectorized_elementwise_kernel<...cos_kernel_cuda...>")


@pytest.mark.parametrize(
    ("kernels", "remark"),
    [
        ({"gemm": (1, 41_000), "relu": (2, 29_000)}, "relu grew from 10.00 us to 29.00 us"),
        ({"gemm": (1, 40_000), "relu": (6, 30_000)}, "to 30.00 us, from 2 to 6 launches"),
        ({"gemm": (1, 40_000), "relu": (2, 10_000), "cast": (1, 20_000)}, "the new kernel cast takes 20.00 us"),
        ({"gemm": (1, 40_500), "relu": (2, 10_000)}, "no one kernel explains it"),
    ],
)
def test_the_gate_names_the_kernel_that_grew(compare, kernels, remark):
    done = compare(OLD, side("b", 70_000, **kernels), "--format=markdown")
    assert done.returncode == 1
    assert remark in done.stdout


def test_the_gate_names_none_unless_both_sides_list_theirs(compare):
    done = compare(side("a", 50_000), side("b", 70_000, gemm=(1, 70_000)))
    assert done.returncode == 1
    assert "gemm" not in done.stdout


@pytest.mark.parametrize("kernels", [3, [3], [{"name": "k"}], [{"name": "k", "count": 1, "time_ns": -1}]])
def test_a_bad_list_is_refused(cli, tmp_path, kernels):
    done = cli("report", save(tmp_path / "a", [measurement(kernels=kernels)]))
    assert done.returncode == 2
    assert "line 1" in done.stderr
