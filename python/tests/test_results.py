import copy
import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import driver
import pytest
from driver import spinning

import cuda_events
from cuda_events import compare, measure, rank

HEADERS = Path(cuda_events.get_include(), "cuda_events")
MARKUP = '<b>"&é</b>'


@pytest.fixture(params=["measure", "compare", "rank"])
def result(request, quick):
    options = {"name": MARKUP, "parameters": {"n": 4096, "dtype": float, "name": "x"}, "bytes": 1000, **quick}
    if request.param == "measure":
        return measure(spinning(20), **options)
    if request.param == "compare":
        return compare(spinning(40), spinning(20), **options)
    return rank({"slow": spinning(40), MARKUP: spinning(20)}, **options)


def test_every_option_of_the_headers_is_a_keyword():
    fields = re.findall(r"(?m)^  [\w:<][^/\n=]* (\w+)(?: += .*)?;", (HEADERS / "measure_options.h").read_text())
    assert {*fields, "kernels"} == set(cuda_events.MeasureOptions.__annotations__) == set(cuda_events._options._CHECKS)


def test_every_accessor_of_the_headers_has_a_counterpart():
    accessors = re.findall(r"\[\[nodiscard\]\] .*?(\w+)\(.*\) const", (HEADERS / "measurement.h").read_text())
    ours = {re.sub("_[nu]s$", "", name) for name in (*dir(cuda_events.Measurement), *dir(cuda_events.Comparison))}
    assert len(accessors) > 25 and set(accessors) - ours == {"per_second", "share_of_peak"}  # Private.


def test_every_warning_of_the_headers_is_known():
    text = (HEADERS / "measure_status.h").read_text().partition("enum class measure_warning")[2]
    assert tuple(re.findall(r"(?m)^  (\w+),", text)) == cuda_events._measurement.WARNINGS


def test_the_fields_agree_with_the_json(quick):
    lengths = iter(range(10**6))
    with pytest.warns(cuda_events.MeasureWarning, match="drift|high_noise"):
        result = measure(lambda: driver.spin(10 + next(lengths)), **quick)
    data = result.to_dict()
    assert (data["format"], data["version"]) == ("cuda_events.measurement", 1)
    for field in ("median", "mean", "min", "max", "raw_median", "excess", "host_time", "loop_time"):
        assert getattr(result, f"{field}_us") == data[f"{field}_ns"] / 1e3
    assert [result.quantile_us(share) for share in (0.1, 0.9)] == [data["p10_ns"] / 1e3, data["p90_ns"] / 1e3]
    assert result.median_interval_us.low < result.median_us < result.median_interval_us.high
    assert result.samples_ns == [raw - data["excess_ns"] for raw in result.raw_samples_ns]
    assert result.environment.library_version == cuda_events.__version__
    assert (result.bytes_per_second, result.launch_error, result.launch_error_name) == (None, 0, "")
    with pytest.raises(ValueError, match="warning must be one of"):
        result.has("nogate")


def test_a_result_prints_as_in_cxx(result):
    heading = f"{MARKUP} [dtype=<class 'float'>, n=4096, name=x]: "
    assert re.match(
        re.escape(heading) + r"(\S+ us \(median; |the candidate is \S+ faster on the GPU|the best is <b>)", str(result)
    )
    assert not str(result).endswith("\n") and "\n" not in repr(result)


def test_a_result_pickles_and_cannot_be_changed_through_its_fields(result):
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert twin == result and str(twin) == str(result) and twin.to_rows() == result.to_rows()
    result.to_dict().clear()
    assert json.loads(result.to_json()) == result.to_dict() != {}


def test_pickles_of_version_1_open():
    stored = pickle.loads((Path(__file__).parent / "results_v1.pickle").read_bytes())
    assert stored["measurement"].median_us == 20.6 and stored["measurement"].to_row()["n"] == 4096
    assert stored["comparison"].verdict == "faster" and "40.6" in str(stored["comparison"].baseline)
    assert stored["measurement"].loop_time_us == max(stored["measurement"].mean_us, stored["measurement"].host_time_us)
    assert stored["comparison"].loop_verdict in ("faster", "indistinguishable") and stored["ranking"].best_in_loop
    assert all(each["loop_time_us"] > 0 for kind in ("comparison", "ranking") for each in stored[kind].to_rows())
    assert "loop_time_ns" not in stored["measurement"].to_dict()  # An estimate must not pass for a timed loop.
    assert stored["ranking"].best == stored["entry"] and stored["entry"].name == "fast"
    assert stored["report"].find("step").quantile_us(0.5) == stored["statistics"].median_us
    assert stored["environment"] == stored["measurement"].environment


def test_a_pickle_of_a_later_version_is_refused(result):
    with pytest.raises(ValueError, match="version 2"):
        copy.copy(result).__setstate__({"version": 2})


def test_rows_make_a_data_frame(result):
    frame = pytest.importorskip("pandas").DataFrame(result.to_rows())
    assert len(frame) == (1 if isinstance(result, cuda_events.Measurement) else 2)
    assert frame["n"].dtype.kind == "i" and frame["median_us"].between(20, 43).all()
    assert (set(frame["name"]), set(frame["parameters.name"])) == ({MARKUP}, {"x"})


def test_a_notebook_shows_every_sample_and_names_stay_text(result):
    page = ElementTree.fromstring(result._repr_html_())
    assert page.find("pre").text.startswith(MARKUP) and "|#" not in page.find("pre").text
    assert not page.findall(".//{*}b")
    counts = [sum(int(title.text.split()[-1]) for title in picture.findall(".//{*}title")) for picture in page[1:]]
    assert counts == [row["samples"] for row in result.to_rows()]
