"""Whatever the hidden data are, every output must be the same."""

import hist
import pytest
from command_line import QUICK, counting, run, run_json
from small_inputs import plain, write_json, write_root

COMMANDS = [
    ("limit", *QUICK),
    ("limit", "--json", *QUICK),
    ("test", "--json", *QUICK),
    ("significance", "--json", *QUICK),
    ("fit", "--json"),
    ("fit", "--mu", 0, "--yields"),
    ("inspect",),
    ("inspect", "--json"),
    ("convert",),
]


@pytest.mark.parametrize("blinding", [("--blind",), ("--blind-channel", "sr")])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_depends_on_the_hidden_data(tmp_path, command, blinding):
    outputs = set()
    for observed in (3, 7777):
        path = write_json(tmp_path / "model.json", counting(observed=observed, control=120))
        outputs.add(run(*command, path, *blinding).output)
    assert len(outputs) == 1


@pytest.mark.parametrize("command", ["limit", "test", "significance"])
def test_there_is_no_observed_result(tmp_path, command):
    path = write_json(tmp_path / "model.json", counting())
    result = run_json(command, path, "--blind", *QUICK)
    for method in ("asymptotic", "toys"):
        assert not {"observed", "statistic", "cls", "p", "z"} & set(result[method])
    rows = run(command, path, "--blind", *QUICK).stdout.splitlines()[2:7]
    assert all(row.startswith("expected") for row in rows)


@pytest.mark.parametrize("keys", [(), ("--signal", "s", "--background", "b", "--data", "d")])
def test_a_root_file_shows_neither_the_data_nor_their_overflow(tmp_path, keys):
    data = hist.Hist.new.Regular(1, 0, 1).Double().fill([0.5] * 137 + [2.0] * 4321)
    path = write_root(tmp_path / "file.root", {"s": plain([5]), "b": plain([90]), "d": data})
    assert "137" in run("inspect", path, *keys).stdout
    shown = run("inspect", path, *keys, "--blind").output.replace(str(path), "")
    assert "137" not in shown and "4321" not in shown
