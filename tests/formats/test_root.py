import hist
import numpy as np
import pytest
import uproot
from small_inputs import list_histograms, plain, weighted, write_root

from sheltie import InputError
from sheltie.formats.root import RootFile, RootFiles


def read(tmp_path, histogram):
    return list_histograms(write_root(tmp_path / "a.root", {"h": histogram}))["h"]


def test_folders_cycles_and_odd_names(tmp_path):
    path = tmp_path / "run: 1.root"
    with uproot.recreate(path) as file:
        file["SR/t t: up, 1"] = plain([1, 2])
        file["SR/t t: up, 1"] = plain([3, 4], edges=[0, 1, 5])
        file["remark"] = "no histogram"
    with RootFile(path) as file:
        assert file.keys == ("SR/t t: up, 1",)
        latest = file.histogram("/SR//t t: up, 1")
        assert (latest.values.tolist(), latest.edges.tolist()) == ([3, 4], [0, 1, 5])
        assert file.histogram("SR/t t: up, 1;1").values.tolist() == [1, 2]
        for key, message in {
            "sr/tt: up, 1": "did you mean 'SR/t t: up, 1'",
            "SR/t t: up, 1;3": "no histogram",
            "remark/x": "no histogram",
            "remark": "is a TObjString",
            "SR": "is a TDirectory",
        }.items():
            with pytest.raises(InputError, match=message):
                file.histogram(key)


@pytest.mark.parametrize(
    ("histogram", "has_sumw2", "variances"),
    [
        (plain([4, -9]), False, [4, 9]),
        (weighted([4, 9], [1, 2]), True, [1, 2]),
        (weighted([4, 9], [4, 9]), True, [4, 9]),
        (weighted([4.5, 9], [4.5, 9]), False, [4.5, 9]),
    ],
)
def test_sumw2(tmp_path, histogram, has_sumw2, variances):
    found = read(tmp_path, histogram)
    assert (found.has_sumw2, found.variances.tolist()) == (has_sumw2, variances)


def test_th2_is_flattened_like_a_hist_object(tmp_path):
    source = hist.Hist.new.Reg(2, 0, 2).Reg(3, 0, 3).Weight()
    source.fill([0.5, 1.5, 7], [1.5, 0.5, 1], weight=[2, 3, 4])
    found = read(tmp_path, source)
    assert found.values.tolist() == [0, 2, 0, 3, 0, 0]
    assert found.errors.tolist() == [0, 2, 0, 3, 0, 0]
    assert (found.edges, found.outside) == (None, 4)


def test_remarks(tmp_path):
    found = read(tmp_path, weighted([2, -1]).fill([-5, 9], weight=[1, 2]))
    assert found.values.tolist() == [2, -1]
    assert "3 events in its under- and overflow" in found.notes[0]
    assert "has events in its under- and overflow" in found.data_notes[0]
    assert "negative in bin 1" in found.notes[1]
    assert read(tmp_path, plain([2, 0])).data_notes == ()
    for data in (plain([2.5]), weighted([2], [4])):
        assert "weighted or not whole" in read(tmp_path, data).data_notes[0]


def test_nan_is_refused(tmp_path):
    with pytest.raises(InputError, match="'h' is nan in bin 1"):
        read(tmp_path, plain([1, np.nan]))
    with pytest.raises(InputError, match="Sumw2 of nan in bin 0"):
        _ = read(tmp_path, weighted([1], [np.nan])).errors


def test_truncated_files_give_an_input_error_or_the_right_numbers(tmp_path):
    content = write_root(tmp_path / "whole.root", {"SR/h": plain([1, 2])}).read_bytes()
    refused = 0
    for size in [0, 3, 50, *range(100, len(content), 400)]:
        (tmp_path / "cut.root").write_bytes(content[:size])
        try:
            assert list_histograms(tmp_path / "cut.root")["SR/h"].values.tolist() == [1, 2]
        except InputError as error:
            assert "cut.root" in str(error)
            refused += 1
    assert refused > 3


def test_each_file_is_opened_once(tmp_path):
    path = write_root(tmp_path / "a.root", {"h": plain([1])})
    with RootFiles() as files:
        assert files[path] is files[str(path)]
