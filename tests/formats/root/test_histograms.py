import hist
import numpy as np
import pytest
import uproot
from small_inputs import list_histograms, plain, weighted, write_root

import sheltie
from sheltie import InputError
from sheltie.formats.root.histograms import RootFile, RootFiles, _convert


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


def labelled(**contents):
    histogram = hist.Hist.new.StrCat(list(contents)).Weight()
    histogram.view().value = histogram.view().variance = list(contents.values())
    return histogram


READERS = {
    "a.yaml": """{file: a.root, nominal: "{sample}", regions: SR, data: data_obs,
        backgrounds: [top], systematics: {x: {shape: {up: xUp, down: xDown}}}}""",
    "a.txt": """shapes * * a.root $PROCESS $PROCESS_$SYSTEMATIC
        bin SR\nobservation -1\nbin SR\nprocess top\nprocess 1\nrate -1
        x shape 1\n* autoMCStats 0""",
    "a.xml": """<Combination><Input>b.xml</Input><Measurement Name="m"/></Combination>""",
    "b.xml": """<Channel Name="SR" InputFile="a.root"><Data HistoName="data_obs"/>
        <Sample Name="top" HistoName="top"><StatError Activate="True"/>
        <HistoSys Name="x" HistoNameHigh="top_xUp" HistoNameLow="top_xDown"/></Sample></Channel>""",
}


@pytest.mark.parametrize("name", ["a.yaml", "a.txt", "a.xml"])
def test_every_reader_matches_bins_by_label(tmp_path, name):
    def load(**changes):
        histograms = {
            "data_obs": labelled(ee=9, em=20, mm=31),
            "top": labelled(ee=10, em=20, mm=30),
            "top_xUp": labelled(ee=0, em=25, mm=36),
            "top_xDown": labelled(ee=12, em=18, mm=24),
        }
        write_root(tmp_path / "a.root", histograms | changes)
        return sheltie.load(tmp_path / name)

    for file, text in READERS.items():
        (tmp_path / file).write_text(text)
    shuffled = labelled(mm=30, ee=10, em=20)
    # A variation without labels is in the order of its nominal.
    model = load(top=shuffled, top_xUp=labelled(em=25, tt=0, mm=36), top_xDown=plain([24, 12, 18]))
    assert model.digest == load().digest
    assert "by label" in " ".join(model.notes)
    with pytest.raises(InputError, match=r"'data_obs' .* 'mm', but 'top' .* 'tt'"):
        load(top=labelled(ee=10, em=20, tt=30))


def test_samples_in_different_orders_need_labelled_data(tmp_path):
    histograms = {"data": plain([3, 4]), "a": labelled(ee=1, mm=2), "b": labelled(mm=2, ee=1)}
    with pytest.raises(InputError, match=r"'a' .* 'b' .* 'data' in a\.root has none"):
        sheltie.load(
            write_root(tmp_path / "a.root", histograms), background=["a", "b"], data="data"
        )


def test_one_axis_of_a_th2_is_matched_by_label(tmp_path):
    def filled(order):
        return hist.Hist.new.Reg(2, 0, 2).StrCat(order).Weight().fill([0, 1, 1], ["a", "b", "b"])

    found = list_histograms(
        write_root(tmp_path / "a.root", {k: filled(list(k)) for k in ("ab", "ba")})
    )
    assert found["ba"].like(found["ab"]).values.tolist() == [1, 0, 0, 2]


def with_buffer(tmp_path, histogram, buffer):
    """uproot writes no buffer, so it is put into the object that was read."""
    with uproot.open(write_root(tmp_path / "a.root", {"h": histogram})) as file:
        source = file["h"]
    source.base(uproot.models.TH.Model_TH1_v8)[0].members["fBuffer"] = np.array(buffer, float)
    return _convert(source, "'h'")


def test_entries_in_the_buffer_count(tmp_path):
    found = with_buffer(tmp_path, plain([1, 2]), [3, 1, 0.0, 1, 1.0, 1, 2.0, 0, 0])
    assert (found.values.tolist(), found.outside, found.is_unweighted) == ([2, 3], 1, True)
    found = with_buffer(tmp_path, plain([1, 2]), [1, 0.5, 1.5])
    assert (found.variances.tolist(), found.has_sumw2) == ([1, 2.25], True)
    assert with_buffer(tmp_path, plain([1, 2]), [-1, 1, 0.5]).values.tolist() == [1, 2]
    grid = hist.Hist.new.Reg(2, 0, 2).Reg(2, 0, 2).Double()
    assert with_buffer(tmp_path, grid, [1, 2, 1.5, 0.5]).values.tolist() == [0, 0, 2, 0]
    with pytest.raises(InputError, match="would still choose its range"):
        with_buffer(tmp_path, plain([0, 0], edges=[0, 0, 0]), [1, 1, 0.5])
