"""shapes, check and edit as a user runs them: streams, formats and exit statuses."""

import contextlib
import csv
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
DARKCONV = str(Path(os.environ["DARKCONV_BUILD"]) / "darkconv")
CASES = ROOT / "tests/parser/cases"
EXAMPLE = ROOT / "cfg/example.cfg"
HOSTILE = b'[net]\nwidth=4\nheight=4\nchannels=1\n[=1+1,"|&\\<b\x1b\xff]\n[conv]\nactivation=\x1b[2J\xff\n'


def run(*args, stdin=b""):
    done = subprocess.run([DARKCONV, *map(str, args)], input=stdin, capture_output=True, check=False)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def on_terminal(*args, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([DARKCONV, *map(str, args)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output


class Commands(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def test_json_has_the_layers_and_the_diagnostics(self):
        status, out, err = run("shapes", CASES / "bad-yolo-filters.cfg", "--format", "json")
        report = json.loads(out)
        self.assertEqual(status, 1)
        first = {key: report["layers"][0][key] for key in ("index", "section", "line", "padding", "output")}
        output = {"c": 8, "h": 16, "w": 32}
        self.assertEqual(first, {"index": 0, "section": "convolutional", "line": 6, "padding": 1, "output": output})
        [found] = report["diagnostics"]
        fields = [found[key] for key in ("severity", "code", "line", "column", "fix")]
        self.assertEqual(fields, ["error", "head-filters", 33, 9, "filters=18"])
        self.assertIn("bad-yolo-filters.cfg:33:9: error:", err)

    def test_every_format_agrees_with_json(self):
        layers = json.loads(run("shapes", EXAMPLE, "-f", "json", "--size", "320x192")[1])["layers"]
        shapes = ["{c}x{h}x{w}".format(**layer["output"]) for layer in layers]
        self.assertEqual(shapes[-1], "24x24x40")
        out = {name: run("shapes", EXAMPLE, "-f", name, "-s", "320x192")[1] for name in ("csv", "markdown", "table")}
        rows = list(csv.DictReader(out["csv"].splitlines()))
        self.assertEqual(["{out_c}x{out_h}x{out_w}".format(**row) for row in rows], shapes)
        self.assertEqual([int(row["flops"]) for row in rows], [layer["flops"] for layer in layers])
        self.assertEqual([row.split(" | ")[6] for row in out["markdown"].splitlines()[2:22]], shapes)
        self.assertEqual([re.findall(r"\d+x\d+x\d+", row)[1] for row in out["table"].splitlines()[1:21]], shapes)

    def test_the_picture_has_every_layer_and_edge(self):
        edges = set(re.findall(r"(-?\d+) -> (\d+)", run("shapes", EXAMPLE, "-f", "dot")[1]))
        chain = {(i - 1, i) for i in range(20)} - {(12, 13)}
        self.assertEqual({(int(a), int(b)) for a, b in edges}, chain | {(2, 5), (7, 10), (10, 13), (5, 16)})

    @unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
    def test_graphviz_draws_any_name(self):
        status, out, err = run("shapes", EXAMPLE, "-f", "svg")
        self.assertEqual((status, err), (0, ""))
        self.assertIn("24x32x32", "".join(ElementTree.fromstring(out).itertext()))
        self.assertIn(
            '"|&\\<b', "".join(ElementTree.fromstring(run("shapes", "-", "-f", "svg", stdin=HOSTILE)[1]).itertext())
        )

    def test_a_files_text_stays_text(self):
        for name in ("table", "json", "csv", "markdown", "dot"):
            status, out, err = run("shapes", "-", "-f", name, stdin=HOSTILE)
            self.assertEqual(status, 1)
            self.assertNotIn("\x1b", out + err)
        rows = list(csv.reader(run("shapes", "-", "-f", "csv", stdin=HOSTILE)[1].splitlines()))
        self.assertEqual(rows[1][1], "'=1+1,\"|&\\<b??")
        self.assertIn("\\|\\&", run("shapes", "-", "-f", "markdown", stdin=HOSTILE)[1])

    def test_exit_statuses(self):
        bad, odd = CASES / "bad-activation.cfg", CASES / "bad-upper-section.cfg"
        for expected, args in [
            (0, ["check", EXAMPLE, odd]),
            (0, ["check", bad, "--as-darknet"]),
            (1, ["check", bad, EXAMPLE]),
            (1, ["check", "-"]),
            (1, ["shapes", EXAMPLE, "--size", "248x256"]),
            (2, ["check", bad, "missing.cfg"]),
            (2, ["check", self.folder]),
            (2, ["check", EXAMPLE, "--weights", "missing.weights"]),
            (2, ["check", EXAMPLE, "--data", "missing.data"]),
            (2, ["check"]),
            (2, ["shapes", EXAMPLE, "--size", "0x5"]),
            (2, ["shapes", EXAMPLE, "--format", "xml"]),
            (2, ["shapes", EXAMPLE, "--nonsense"]),
            (2, ["edit", EXAMPLE, "--classes", "many"]),
            (2, ["edit", EXAMPLE, "--out", self.folder / "no/such/folder"]),
            (2, ["nonsense"]),
        ]:
            status, _, err = run(*args)
            self.assertEqual(status, expected, args)
            self.assertTrue(err, args)

    def test_several_files_give_one_json_object(self):
        report = json.loads(run("check", "-f", "json", EXAMPLE, CASES / "bad-colon.cfg", "missing.cfg")[1])
        self.assertEqual([len(file["layers"]) for file in report["files"]], [20, 3, 0])
        self.assertEqual([found["code"] for found in report["diagnostics"]], ["key-syntax", "unreadable"])

    def test_weights_get_a_verdict(self):
        size = json.loads(run("shapes", EXAMPLE, "-f", "json")[1])["totals"]["weights_bytes"]
        weights = self.folder / "w.weights"
        weights.write_bytes(struct.pack("<iiiQ", 0, 2, 5, 640).ljust(size, b"\0"))
        self.assertIn("the weights fit", run("check", EXAMPLE, "--weights", weights)[1])
        os.truncate(weights, size - 1)
        status, out, _ = run("check", EXAMPLE, "--weights", weights, "-f", "json")
        self.assertEqual((status, json.loads(out)["weights"]["layers"]), (1, 18))

    def test_edit_writes_only_when_asked(self):
        cfg = Path(shutil.copy(CASES / "bad-yolo-filters.cfg", self.folder))
        before, clean = cfg.read_text(), (CASES / "ok-clean.cfg").read_text()
        status, out, _ = run("edit", cfg)
        self.assertEqual((status, re.findall(r"^[-+]f.*", out, re.MULTILINE)), (0, ["-filters=255", "+filters=18"]))
        self.assertEqual(run("edit", "-", "--out", "-", stdin=before.encode())[1], clean)
        self.assertEqual(run("edit", cfg, "--size", "54x32", "--write")[0], 1)
        self.assertEqual(run("edit", "-", "--write", stdin=before.encode())[0], 2)
        self.assertEqual(cfg.read_text(), before)
        self.assertEqual(run("edit", cfg, "--write")[0], 0)
        self.assertEqual((cfg.read_text(), os.listdir(self.folder)), (clean, [cfg.name]))

    def test_colour_is_for_terminals_that_want_it(self):
        for command in ("shapes", "check", "edit"):
            bad = CASES / "bad-activation.cfg"
            self.assertIn(b"\x1b[", on_terminal(command, bad))
            self.assertNotIn(b"\x1b", on_terminal(command, bad, NO_COLOR="1"))
            self.assertNotIn("\x1b", "".join(run(command, bad)[1:]))

    def test_every_command_has_help_with_examples(self):
        commands = re.findall(r"^  (\w+) {2,}", run("--help")[1], re.MULTILINE)
        self.assertLessEqual({"shapes", "check", "edit"}, set(commands))
        for command in commands:
            status, out, _ = run(command, "--help")
            self.assertEqual(status, 0)
            self.assertRegex(out, f"Examples:\n.*darkconv {command}")


if __name__ == "__main__":
    unittest.main()
